// libp2p calls this, and Node 20 lacks it. Without it every handshake fails as a bare ECONNRESET.
Promise.withResolvers ??= function withResolvers<T>(): PromiseWithResolvers<T> {
  const resolvers = {} as PromiseWithResolvers<T>
  resolvers.promise = new Promise<T>((resolve, reject) => {
    resolvers.resolve = resolve
    resolvers.reject = reject
  })
  return resolvers
}

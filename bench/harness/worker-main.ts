const loading = import(process.argv[2]!)

process.on('message', async ({ id, name, args }: { id: number; name: string; args: unknown[] }) => {
  process.send!({ id, result: await (await loading)[name](...args) })
})
process.on('disconnect', () => process.exit())

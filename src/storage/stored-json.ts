import type { Change, Store } from './store.js'

export function jsonChange(key: string, value: unknown): Change {
  return [key, Buffer.from(JSON.stringify(value))]
}

export async function getJson<Value>(store: Pick<Store, 'get'>, key: string): Promise<Value | undefined> {
  const value = await store.get(key)
  return value && JSON.parse(value.toString())
}

/** Each value under `prefix`, with the rest of its key. */
export async function* scanJson<Value>(store: Store, prefix: string): AsyncIterable<[string, Value]> {
  for await (const [key, value] of store.scan(prefix)) yield [key.slice(prefix.length), JSON.parse(value.toString())]
}

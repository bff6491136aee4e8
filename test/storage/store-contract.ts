import { expect, onTestFinished, test } from 'vitest'
import { range } from './fixtures.js'

export function batch(type, chunk, text = `${type}@${chunk}`) {
  const header = { type, chunk, stamp: chunk * 10, first: chunk - 1, last: chunk, count: 2, recordBytes: text.length }
  return { ...header, bytes: Buffer.from(text) }
}

export const texts = ({ batches }) => batches.map(({ bytes }) => String(bytes))

async function scan(store, prefix) {
  const found = []
  for await (const [key, value] of store.scan(prefix)) found.push([key, String(value)])
  return new Map(found)
}

/** What every store must do. */
export function storeContract(openStore) {
  async function open() {
    const store = await openStore()
    onTestFinished(() => store.close())
    return store
  }

  test('reads the wanted types in order of chunk', async () => {
    const store = await open()
    await store.commit({ batches: [batch(1, 2), batch(0, 2), batch(2, 4), batch(0, 6), batch(1, 2 ** 40)] })
    expect(texts(await store.read(0, undefined, 1000))).toEqual(['0@2', '1@2', '2@4', '0@6', `1@${2 ** 40}`])
    expect(texts(await store.read(2, new Set([0, 2]), 1000))).toEqual(['2@4', '0@6'])
    expect(texts(await store.read(2, new Set(range(2, 50)), 1000))).toEqual(['2@4'])
    expect(await store.read(0, new Set(), 1000)).toEqual({ batches: [], to: Number.POSITIVE_INFINITY })
  })

  test('a read that reaches its limit finishes the chunk', async () => {
    const store = await open()
    await store.commit({ batches: [batch(0, 2), batch(1, 2), batch(0, 4)] })
    for (const types of [undefined, new Set([0, 1])]) {
      const read = await store.read(0, types, 1)
      expect([texts(read), read.to]).toEqual([['0@2', '1@2'], 2])
    }
  })

  test('trims and replaces batches', async () => {
    const store = await open()
    await store.commit({ batches: [batch(0, 2), batch(0, 4), batch(1, 4), batch(0, 6)] })
    await store.commit({ trims: [batch(0, 2), batch(0, 4)], batches: [batch(0, 4, 'less'), batch(0, 6, 'other')] })
    expect(texts(await store.read(0, undefined, 1000))).toEqual(['less', '1@4', 'other'])
    const { bytes: _, ...header } = batch(0, 4, 'less')
    expect(await store.headers(0, 0, 1)).toEqual([header])
    expect(await store.headers(1, 4, 10)).toEqual([])
  })

  test('finds the last chunk before a stamp', async () => {
    const store = await open()
    expect(await store.chunkBefore(5)).toBe(0)
    await store.commit({ batches: range(1, 1000).map((n) => batch(n % 7, n * 2)) })
    const found = await Promise.all([0, 20, 21, 5000, 5001, 1e15].map((stamp) => store.chunkBefore(stamp)))
    expect(found).toEqual([0, 0, 2, 498, 500, 2000])
  })

  test('keeps apart keys of any length and spelling', async () => {
    const store = await open()
    const long = 'k'.repeat(100_000)
    const keys = ['', '\0', 'a\0b', '\ud800', '\ud801', '😀', long, `${long}1`, `${long}2`]
    keys.push(...range(399, 401).map((length) => 'k'.repeat(length)))
    await store.commit({ changes: keys.map((key, at) => [key, Buffer.from(String(at))]) })
    for (const [at, key] of keys.entries()) expect(String(await store.get(key))).toBe(String(at))
    expect(new Set((await scan(store, '')).keys())).toEqual(new Set(keys))
    expect([...(await scan(store, long)).values()].sort()).toEqual(['6', '7', '8'])
    await store.commit({ changes: [[`${long}1`, undefined]] })
    expect(await store.get(`${long}1`)).toBeUndefined()
  })

  test('applies changes in order, and an empty value is a value', async () => {
    const store = await open()
    const one = Buffer.from([0xff, 0])
    const changes = [
      ['a', one],
      ['a', undefined],
      ['b', undefined],
      ['b', one],
      ['c', Buffer.alloc(0)],
    ]
    await store.commit({ changes })
    expect(await Promise.all(['a', 'b', 'c'].map((key) => store.get(key)))).toEqual([undefined, one, Buffer.alloc(0)])
  })

  test('scans a prefix that holds more than a page', async () => {
    const store = await open()
    const value = Buffer.alloc(1000, 'v')
    await store.commit({ changes: ['q', 'r/', ...range(1, 3000).map((n) => `q/${n}`)].map((key) => [key, value]) })
    expect((await scan(store, 'q/')).size).toBe(3000)
  })
}

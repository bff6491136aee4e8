import { expect, test } from 'vitest'
import { network } from './placed.js'

const LIMIT_BYTES = 4_000_000
const counts = (name, where) =>
  `CREATE QUERY ${name} AS SELECT k FROM TUMBLE(t, 1 MINUTE) WHERE ${where} GROUP BY k, window_start`

/** A broker with a large query and a small one, and a way to say what a full collection has left. */
async function loaded(keys) {
  const heap = {
    limitBytes: LIMIT_BYTES,
    collected: undefined,
    watch(listener) {
      heap.collected = listener
      return () => {}
    },
  }
  const { net, at } = await network('a', { heap })
  await at.a.apply(`${counts('large', 'k >= 0')}; ${counts('small', 'k < 5')}`)
  const results = await net.a.subscribe('large')
  await net.a.publishAll(
    't',
    Array.from({ length: keys }, (_, k) => ({ k })),
  )
  await net.advance(2000)
  const states = async () => {
    await net.advance(100)
    return (await at.a.list()).map(({ state }) => state)
  }
  return { net, at, heap, results, states }
}

test('when the heap is getting full the largest query pauses and says why, and loses nothing', async () => {
  const { net, at, heap, results, states } = await loaded(1000)
  heap.collected(0.2 * LIMIT_BYTES)
  expect(await states()).toEqual(['running', 'running'])
  heap.collected(0.35 * LIMIT_BYTES)
  expect(await states()).toEqual(['paused', 'running'])
  expect((await at.a.show('large')).reason).toContain('short of memory')
  await at.a.resume('large')
  await net.advance(70_000)
  expect(results.data).toHaveLength(1000)
})

test('small queries go on in a heap that something else has filled', async () => {
  const { heap, states } = await loaded(10)
  heap.collected(0.9 * LIMIT_BYTES)
  expect(await states()).toEqual(['running', 'running'])
})

test('a query that would fill the heap as it loads its state stays paused', async () => {
  const { net, at, heap, states } = await loaded(2500)
  await at.a.pause('large')
  const { store } = net.a.node
  const scan = store.scan.bind(store)
  store.scan = (prefix) => {
    heap.collected(0.35 * LIMIT_BYTES)
    return scan(prefix)
  }
  await at.a.resume('large')
  expect(await states()).toEqual(['paused', 'running'])
})

test('a busy query with little state goes on in a heap that something else has filled', async () => {
  const { net, heap, states } = await loaded(10)
  const flood = () => net.a.publishAll('t', Array(2000).fill({ k: 1 }))
  await flood()
  await net.advance(2000)
  await flood()
  await net.advance(20)
  heap.collected(0.45 * LIMIT_BYTES)
  expect(await states()).toEqual(['running', 'running'])
})

test('a modest query goes on while the heap has room for several more of its size', async () => {
  const { heap, states } = await loaded(150)
  heap.collected(0.31 * LIMIT_BYTES)
  expect(await states()).toEqual(['running', 'running'])
  heap.collected(0.45 * LIMIT_BYTES)
  expect(await states()).toEqual(['paused', 'running'])
})

import { expect, test } from 'vitest'
import { simulate } from '../simulator/simulation.js'

test('in a batch, each event that is refused rejects alone, and the rest keep their order', async () => {
  const net = await simulate('a')
  const sub = await net.a.subscribe('t')
  const { client } = await net.a.application()
  await net.a.publish('t', 0)
  const deep = JSON.parse('['.repeat(300) + ']'.repeat(300))
  const publishes = [
    client.publish('t', 1),
    client.publish('t', deep),
    client.publish('t', 2),
    client.publishJson('t', '{"v":'),
    client.publish('$sys.link', 9),
    client.publishJson('t', '3'),
    client.publish('t', 4),
  ]
  const outcomes = await net.run(Promise.allSettled(publishes))
  await net.settle()
  const codes = outcomes.map(({ reason }) => reason?.code ?? 'stored')
  expect(codes).toEqual(['stored', 'refused', 'stored', 'refused', 'refused', 'stored', 'stored'])
  expect(sub.data).toEqual([0, 1, 2, 3, 4])
})

import { expect, test } from 'vitest'
import { simulate } from '../simulator/simulation.js'

test('forEach gets each event in order, and resolves when the subscription is closed', async () => {
  const net = await simulate('a')
  const { client } = await net.a.application()
  const subscription = await net.run(client.subscribe('t'))
  await net.a.publish('t', 1)
  const seen = []
  const reading = subscription.forEach(({ data }) => void seen.push(data))
  await net.a.publishAll('t', [2, 3])
  await net.settle()
  await net.run(Promise.all([subscription.close(), reading]))
  expect(seen).toEqual([1, 2, 3])
})

test('calls of next that wait together are answered in order, and a failure reaches only one', async () => {
  const net = await simulate('a')
  const { client } = await net.a.application()
  const subscription = await net.run(client.subscribe('t'))
  const events = subscription[Symbol.asyncIterator]()
  const reads = Promise.allSettled([events.next(), events.next(), events.next(), events.next()])
  await net.a.publishAll('t', [1, 2])
  await net.settle()
  subscription.fail('broken')
  expect(await net.run(reads)).toMatchObject([
    { value: { value: { data: 1 } } },
    { value: { value: { data: 2 } } },
    { reason: 'broken' },
    { value: { done: true } },
  ])
})

test('a throw ends forEach, and leaves that event of a durable subscription unacknowledged', async () => {
  const net = await simulate('a')
  const { client } = await net.a.application()
  const subscription = await net.run(client.subscribe('t', '', { durable: 'd' }))
  await net.a.publishAll('t', [1, 2, 3])
  const reading = subscription.forEach(({ data }) => {
    if (data === 2) throw new Error('no')
  })
  await expect(net.run(reading)).rejects.toThrow('no')
  await net.settle()
  const again = await net.a.subscribe('t', '', { durable: 'd' })
  await net.settle()
  expect(again.data).toEqual([2, 3])
})

import { expect, test } from 'vitest'
import { simulate } from '../simulator/simulation.js'

const upTo = (count) => Array.from({ length: count }, (_, n) => n)

test('brokers are restarted one at a time under a publisher, and each event is acknowledged and delivered once', async () => {
  const net = await simulate('a - b - c - a')
  const reader = await (await net.connect('a', 'b', 'c')).subscribe('t')
  const { client } = await net.connect('a', 'b', 'c')
  const publishes = []
  for (const site of [net.a, net.b, net.c]) {
    publishes.push(client.publish('t', publishes.length))
    const stopped = site.node.stop()
    for (const _ of upTo(20)) {
      publishes.push(client.publish('t', publishes.length))
      await net.advance(1)
    }
    await net.run(stopped)
    await net.run(Promise.all(publishes))
    await site.restart()
    await net.settle()
  }
  expect(reader.data.toSorted((a, b) => a - b)).toEqual(upTo(63))
})

test('a batch that an earlier connection may have stored stays uncertain, though the next one drains', async () => {
  const net = await simulate('a - b')
  const { client } = await net.connect('a', 'b')
  const outcome = client.publish('t', 1).catch((error) => error.code)
  await net.until(() => net.a.node.log.pendingBytes > 0)
  await net.a.restart()
  await net.until(() => net.a.node.sessions.size > 0)
  await net.a.stop()
  expect(await net.run(outcome)).toBe('uncertain')
})

test('a broker in memory hands over its backlog before it stops', async () => {
  const net = await simulate('site > hub', { sites: { site: { memory: true } } })
  const reader = await net.hub.subscribe('t')
  net.link('site', 'hub').cut()
  await net.site.publishAll(
    't',
    upTo(3000).map((n) => ({ n, padding: 'x'.repeat(1000) })),
  )
  net.heal()
  await net.until(() => reader.events.length > 0)
  expect(reader.events.length).toBeLessThan(3000)
  await net.site.stop()
  await net.settle()
  expect(reader.events.length).toBe(3000)
})

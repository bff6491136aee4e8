import { expect, test } from 'vitest'
import { simulate } from '../simulator/simulation.js'
import { addressOf } from '../simulator/site.js'

test('the later clients of a crowd get fewer heartbeats, and none takes its idle broker for dead', async () => {
  const net = await simulate('a')
  await net.run(Promise.all(Array.from({ length: 800 }, () => net.newApplication().beginConnect([addressOf('a')]))))
  const sessions = [...net.a.node.sessions]
  expect([sessions[0].line.heartbeatMs, sessions.at(-1).line.heartbeatMs]).toEqual([1000, 4000])
  await net.advance(13_000)
  expect(sessions.filter((session) => net.a.node.sessions.has(session))).toHaveLength(800)
})

import { expect, test, vi } from 'vitest'
import { deferred } from '../../src/protocol/deferred.js'
import { Line } from '../../src/protocol/line.js'
import { localTransport } from '../../src/transport/local.js'

/** Two ends of a line, with a clock that moves only when told. */
async function lineTo(verify) {
  const due = new Set<() => void>()
  const clock = {
    after(_, task) {
      due.add(task)
      return () => due.delete(task)
    },
  }
  const frames = []
  const failed = deferred()
  let far = { receivedBytes: 0 }
  const connection = await localTransport((accepted) => {
    far = accepted
    const hello = () => ({ frame: (bytes) => frames.push(`${bytes}`), drained() {}, closed() {} })
    new Line(accepted, clock, 4000, { verify, hello, failed() {} })
  }).dial()
  const line = new Line(connection, clock, Number.POSITIVE_INFINITY, { failed: failed.resolve })
  const beat = () => {
    for (const task of [...due]) if (due.delete(task)) task()
  }
  return { line, far, frames, beat, failure: failed.promise }
}

test.each([
  ['waits for a hello that passes', (check) => check.resolve(), ['early']],
  ['is never handled after one that fails', (check) => check.reject(new Error('No.')), []],
])('a frame behind a hello %s', async (_, settle, handled) => {
  const check = deferred()
  const verify = vi.fn(() => check.promise)
  const { line, frames, failure } = await lineTo(verify)
  line.greet({ role: 'client' })
  line.send(Buffer.from('early'))
  await vi.waitFor(() => expect(verify).toHaveBeenCalled())
  expect(frames).toEqual([])
  settle(check)
  if (handled.length === 0) expect((await failure).message).toBe('No.')
  await vi.waitFor(() => expect(frames).toEqual(handled))
})

test.each([
  ['only heartbeats', 1, 120],
  ['a frame that never ends', 500_000, 1],
])('a stranger who sends %s is cut off', async (_, bytes, beats) => {
  const { far, beat, failure } = await lineTo()
  for (let count = 0; count < beats; count++) {
    far.receivedBytes += bytes
    beat()
  }
  expect((await failure).message).toBe('No hello came.')
})

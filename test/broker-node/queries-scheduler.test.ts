import { expect, test, vi } from 'vitest'
import { Scheduler } from '../../src/broker-node/queries/scheduler.js'

/** A scheduler whose time passes only as its tasks spend it, or as the test waits. */
function scheduled() {
  let nowMs = 0
  const timers = new Set()
  const after = (delayMs, ring) => {
    const timer = { atMs: nowMs + delayMs, ring }
    timers.add(timer)
    return () => timers.delete(timer)
  }
  const scheduler = new Scheduler({ monotonic: () => nowMs, after, soon: (ring) => after(0, ring) })
  const task = ({ workMs = 0, commitMs = 0, unsaved = 'nothing' }) => ({
    unsaved,
    work: vi.fn(() => {
      nowMs += workMs
      return false
    }),
    prepareCommit: () => false,
    commit: vi.fn(async () => {
      nowMs += commitMs
    }),
  })
  async function wait(delayMs) {
    nowMs += delayMs
    for (;;) {
      await new Promise(setImmediate)
      const due = [...timers].find(({ atMs }) => atMs <= nowMs)
      if (!timers.delete(due)) return
      due.ring()
    }
  }
  return { scheduler, task, wait }
}

test.each([
  { who: 'an idle query commits each result at once', workMs: 0.1, commits: 2 },
  { who: 'a busy query rests between commits', workMs: 5, commits: 1 },
])('$who', async ({ workMs, commits }) => {
  const { scheduler, task, wait } = scheduled()
  const query = task({ workMs, commitMs: 3, unsaved: 'results' })
  for (let result = 0; result < 2; result++) {
    scheduler.wake(query)
    await wait(0)
  }
  expect(query.commit).toHaveBeenCalledTimes(commits)
  await wait(30)
  expect(query.commit).toHaveBeenCalledTimes(2)
})

test('a crowd that has caught up gathers events for as long as its turns took', async () => {
  const { scheduler, task, wait } = scheduled()
  const crowd = Array.from({ length: 100 }, () => task({ workMs: 0.5 }))
  for (const query of crowd) scheduler.wake(query)
  await wait(0)
  scheduler.wake(crowd[0])
  await wait(49)
  expect(crowd[0].work).toHaveBeenCalledTimes(1)
  await wait(1)
  expect(crowd[0].work).toHaveBeenCalledTimes(2)
})

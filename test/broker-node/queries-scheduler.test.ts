import { expect, test, vi } from 'vitest'
import { Scheduler } from '../../src/broker-node/queries/scheduler.js'

/** A scheduler whose time passes only as its tasks spend it, or as the test waits. */
function scheduled(isLogWriting = () => false, routingMs = 0) {
  let nowMs = 0
  const timers = new Set()
  const after = (delayMs, ring) => {
    const timer = { atMs: nowMs + delayMs, ring }
    timers.add(timer)
    return () => timers.delete(timer)
  }
  const scheduler = new Scheduler({ monotonic: () => nowMs, after, soon: (ring) => after(0, ring) }, isLogWriting)
  const task = ({ workMs = 0, commitMs = 0, busyTurns = 0, unsaved = 'nothing' }) => ({
    unsaved,
    work: vi.fn(() => {
      nowMs += workMs
      return busyTurns-- > 0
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
      nowMs += routingMs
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

/** A crowd whose round of turns has just taken 50 ms, and one of it that has more input. */
async function afterRound(isLogWriting?) {
  const { scheduler, task, wait } = scheduled(isLogWriting)
  const crowd = Array.from({ length: 100 }, () => task({ workMs: 0.5 }))
  for (const query of crowd) scheduler.wake(query)
  await wait(0)
  const [query] = crowd
  const feed = async (delayMs) => {
    scheduler.fed(false)
    scheduler.wake(query)
    await wait(delayMs)
  }
  await feed(0)
  return { scheduler, query, feed, wait }
}

test("while events keep coming, a crowd's rounds start four times as far apart as its turns take", async () => {
  const { query, feed } = await afterRound()
  for (let step = 0; step < 14; step++) await feed(10)
  expect(query.work).toHaveBeenCalledTimes(1)
  await feed(10)
  expect(query.work).toHaveBeenCalledTimes(2)
})

test.each([
  { when: 'stay short while its round is on time', routingMs: 10, isPilingUp: false, mostTurns: 40 },
  { when: 'grow if routing would make its round late', routingMs: 200, isPilingUp: false, mostTurns: 400 },
  { when: 'grow if its input piles up', routingMs: 10, isPilingUp: true, mostTurns: 400 },
])("a crowd's slices $when", async ({ routingMs, isPilingUp, mostTurns }) => {
  const { scheduler, task, wait } = scheduled(undefined, routingMs)
  const crowd = Array.from({ length: 1200 }, () => task({ workMs: 0.25 }))
  for (const query of crowd) scheduler.wake(query)
  scheduler.fed(isPilingUp)
  await wait(0)
  const sliceEnds = crowd.map(({ work }) => work.mock.calls[0][0])
  const turns = [...new Set(sliceEnds)].map((end) => sliceEnds.filter((each) => each === end).length)
  expect(Math.max(...turns)).toBe(mostTurns)
})

test('a crowd stops gathering at a lull', async () => {
  const { query, wait } = await afterRound()
  await wait(19)
  expect(query.work).toHaveBeenCalledTimes(1)
  await wait(1)
  expect(query.work).toHaveBeenCalledTimes(2)
})

test('a slow write to the log is not taken for a lull', async () => {
  let isWriting = true
  const { query, wait } = await afterRound(() => isWriting)
  await wait(100)
  expect(query.work).toHaveBeenCalledTimes(1)
  isWriting = false
  await wait(5)
  expect(query.work).toHaveBeenCalledTimes(2)
})

test('a query that gets only the end of a slice finishes in the same round', async () => {
  const { scheduler, task, wait } = scheduled()
  const unlucky = task({ workMs: 1, busyTurns: 1 })
  for (const query of [task({ workMs: 9 }), unlucky, ...Array.from({ length: 70 }, () => task({}))])
    scheduler.wake(query)
  await wait(0)
  expect(unlucky.work).toHaveBeenCalledTimes(2)
})

test('a crowd stops gathering when its input piles up', async () => {
  const { scheduler, query, feed } = await afterRound()
  scheduler.fed(true)
  await feed(0)
  expect(query.work).toHaveBeenCalledTimes(2)
})

test('a full query waits for the commit under way, and goes on once its own has started', async () => {
  const { scheduler, task, wait } = scheduled()
  const slow = task({ unsaved: 'results' })
  let store: (value?: unknown) => void
  slow.commit.mockImplementationOnce(() => new Promise((resolve) => (store = resolve)))
  const full = task({ unsaved: 'full', busyTurns: 1 })
  for (const query of [slow, full, full]) {
    scheduler.wake(query)
    await wait(0)
  }
  expect(full.work).toHaveBeenCalledTimes(1)
  store()
  await wait(0)
  expect(full.work).toHaveBeenCalledTimes(2)
})

test("a crowd's commits that never all settle keep no other query's state from being stored", async () => {
  const { scheduler, task, wait } = scheduled()
  const quiet = task({ unsaved: 'state' })
  const crowd = Array.from({ length: 100 }, () => task({ unsaved: 'results' }))
  for (const query of crowd) query.commit.mockImplementation(() => new Promise(() => {}))
  for (const query of [quiet, ...crowd]) scheduler.wake(query)
  await wait(0)
  expect(crowd[99].commit).toHaveBeenCalledTimes(1)
  await wait(500)
  expect(quiet.commit).toHaveBeenCalledTimes(1)
})

test('a heavy query does not wait while a crowd gathers', async () => {
  const { scheduler, task, wait } = scheduled()
  const heavy = task({ workMs: 10, busyTurns: 2 })
  const crowd = Array.from({ length: 100 }, () => task({ workMs: 0.5 }))
  for (const query of [heavy, ...crowd]) scheduler.wake(query)
  await wait(0)
  for (const query of crowd) scheduler.wake(query)
  scheduler.fed(true)
  await wait(0)
  expect(heavy.work).toHaveBeenCalledTimes(3)
})

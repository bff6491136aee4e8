import { sleep } from '../protocol/clock.js'
import { Subscriber } from '../routing/recipient.js'
import type { Router } from '../routing/router.js'
import { eventsIn } from './inspection/arrears.js'

const DRAIN_LIMIT_MS = 5000
const STALL_MS = 500
const LOOK_MS = 20

/**
 * Gives those who lag in this broker's log a moment to catch up, for as long as they make headway. They would otherwise
 * wait for it to come back, or with a log in memory get a gap.
 */
export async function drainReaders(router: Router): Promise<void> {
  const { clock } = router
  const startMs = clock.monotonic()
  let least = Number.POSITIVE_INFINITY
  let headwayAtMs = startMs
  for (let owed = owedBy(router); owed > 0; owed = owedBy(router)) {
    const nowMs = clock.monotonic()
    if (owed < least) [least, headwayAtMs] = [owed, nowMs]
    if (nowMs - headwayAtMs >= STALL_MS || nowMs - startMs >= DRAIN_LIMIT_MS) return
    await sleep(clock, LOOK_MS)
  }
}

/** Queries and durable subscriptions here are left out: they stop with the log. */
function owedBy({ taps, name }: Router): number {
  let owed = 0
  for (const feed of taps.get(name)!.feeds) {
    const { recipient } = feed
    if (!(recipient instanceof Subscriber)) owed += eventsIn(feed) + Number(!recipient.hasRoom(name))
    else if (recipient.maker.kind === 'subscription') owed += eventsIn(feed)
  }
  return owed
}

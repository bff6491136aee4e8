import * as z from 'zod'
import { answering, call, type Service } from '../../protocol/circuits.js'
import { giveWay } from '../../protocol/clock.js'
import { type Start, startSchema } from '../../protocol/position.js'
import type { Router } from '../../routing/router.js'
import type { Tap } from '../../routing/tap.js'
import type { DurableRun } from './durable-run.js'

const READ_BYTES = 1024 * 1024
const READS_PER_COUNT = 64

const countRequestSchema = z.object({ start: startSchema, types: z.array(z.string()), filter: z.string() })
const countSchema = z.object({ count: z.number(), exact: z.boolean() })
type Count = z.infer<typeof countSchema>

/** Counts at the origin, so that no event crosses a link for it. The rest of a very long backlog is estimated. */
export function countService(router: Router): Service {
  return answering(countRequestSchema, async ({ start, types, filter }) => {
    const { name, reader, taps, log, clock } = router
    let from: Start = start
    let first: number | undefined
    let count = 0
    for (let reads = 1; ; reads++) {
      const read = { log: name, start: from, limitBytes: READ_BYTES, selector: { types, filter } }
      const { block, epoch, after, to, more } = await reader.read(taps.tapOf(name), read, types)
      first ??= after
      count += block.count
      if (!more) return { value: { count, exact: true } }
      if (reads === READS_PER_COUNT) {
        return { value: { count: Math.round((count * (log.head - first)) / (to - first)), exact: false } }
      }
      from = { epoch, position: to }
      await giveWay(clock)
    }
  })
}

/** How many matching events the subscription has not acknowledged. */
export async function lagOf(run: DurableRun, router: Router): Promise<Count> {
  const read = [...run.ledger.entries.values()].filter(({ gap }) => !gap).length
  const taps = [...router.taps.values()].filter((tap) => tap.offersTo(run) || run.feeds?.has(tap))
  const counts = await Promise.all(
    taps.map((tap) => unreadIn(tap, run, router).catch(() => ({ count: 0, exact: false }))),
  )
  return { count: counts.reduce((sum, { count }) => sum + count, read), exact: counts.every(({ exact }) => exact) }
}

async function unreadIn(tap: Tap, run: DurableRun, router: Router): Promise<Count> {
  const feed = run.feeds?.get(tap)
  const place = feed ? feed.place : tap.place
  const { through, open } = run.ledger.remainder(tap.name)
  if (!place) await router.reader.progress(tap, [])
  const start = place ? { ...place, position: Math.max(place.position, through) } : { stamp: tap.stampOf(run)! }
  const { count, exact } = await countAt(router, tap.name, { start, types: run.types, filter: run.filter })
  return { count: count + open, exact }
}

/** How many events of one broker's log match, from `start` on. */
export async function countAt(
  router: Router,
  log: string,
  args: { start: Start; types: readonly string[]; filter: string },
): Promise<Count> {
  return (await call(router.services.open, { service: 'durables.count', to: log, args }, countSchema)).value
}

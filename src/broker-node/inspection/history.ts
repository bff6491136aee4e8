import * as z from 'zod'
import { compileFilter } from '../../filters/filter.js'
import type { Block } from '../../protocol/block.js'
import { call, type Outcome } from '../../protocol/circuits.js'
import { giveWay, within } from '../../protocol/clock.js'
import type { RecentEvent, RecentRequest } from '../../protocol/inspection.js'
import { offeringLogsSchema } from '../../protocol/latest-messages.js'
import { checkedTypes } from '../../protocol/names.js'
import { matchFilter } from '../../routing/matcher.js'
import type { Router } from '../../routing/router.js'

const READ_BYTES = 512 * 1024
const FIRST_SPAN = 256
const PAGE_WAIT_MS = 5000
const LOGS_LIMIT = 300
const RECENT_SCAN_BYTES = 4 * 1024 * 1024

/** The stretch of a log to read next: the `span` positions up to and including `to`. */
const stretchSchema = z.object({ to: z.int().nonnegative(), span: z.int().positive() })

export const pageRequestSchema = z.object({
  types: z.array(z.string()),
  filter: z.string(),
  ageMs: z.number().optional(),
  stretch: stretchSchema.optional(),
})
type PageRequest = z.infer<typeof pageRequestSchema>

/** `next` is absent once the beginning has been reached. Before `stamp`, events remain unread. */
const pageSchema = z.object({ next: stretchSchema.optional(), scannedBytes: z.number(), stamp: z.number().optional() })

/** A log can only be read forwards, so going back means guessing how many positions fill one read. */
export async function readPage({ log, name }: Router, request: PageRequest): Promise<Outcome> {
  const types = checkedTypes(request.types)
  const filter = compileFilter(request.filter)
  const since = request.ageMs === undefined ? 0 : log.reading().stamp - request.ageMs
  const floor = since > 0 ? (await log.read({ stamp: since }, types, 0)).after : 0
  const to = Math.min(request.stretch?.to ?? log.head, log.head)
  for (let span = request.stretch?.span ?? FIRST_SPAN; ; span = Math.ceil(span / 8)) {
    const after = Math.min(to, Math.max(floor, to - span))
    const read = await log.read({ epoch: log.epoch, position: after }, types, READ_BYTES)
    if (read.to < to && span > 1) continue
    const { positions, stamps } = read.block
    const block = read.block.select([...positions.keys()].filter((at) => positions[at]! <= to && stamps[at]! >= since))
    const scannedBytes = block.recordBytes()
    const growth = Math.min(8, READ_BYTES / 2 / scannedBytes)
    const next = after > floor ? { to: after, span: Math.ceil((to - after) * growth) } : undefined
    return {
      value: { next, scannedBytes, stamp: block.stamps[0] },
      block: block.select(matchFilter(filter, name, block)),
    }
  }
}

/** One stored event. */
export interface Stored {
  readonly source: string
  readonly block: Block
  readonly at: number
}

export const stampOf = ({ block, at }: Stored): number => block.stamps[at]!

export interface History {
  /** In order of arrival. */
  readonly events: Stored[]
  /** Set if some log has earlier events that were not read: all are here only from this stamp on. */
  readonly cutAt: number | undefined
  /** The logs that could not be read. */
  readonly missing: string[]
}

export interface Bounds {
  /** How much of the logs to look through, all told. */
  readonly scanBytes: number
  /** So many of one log's events are enough. */
  readonly events?: number
}

/** Reads back from the head of every log that has these types. Each applies the filter itself. */
export async function readHistory(
  router: Router,
  wanted: Omit<PageRequest, 'stretch'>,
  bounds: Bounds,
): Promise<History> {
  const listing = { service: 'snapshot.logs', args: wanted.types }
  const logs = (await call(router.services.open, listing, offeringLogsSchema)).value
  const asked = logs.filter(({ reachable }) => reachable).slice(0, LOGS_LIMIT)
  const share = { ...bounds, scanBytes: bounds.scanBytes / asked.length }
  const read = await Promise.all(asked.map(({ name }) => readBack(router, name, wanted, share)))
  const answered = new Set(asked.filter((_, at) => read[at]))
  const cuts = read.flatMap((log) => log?.cutAt ?? [])
  return {
    events: read.flatMap((log) => log?.events ?? []).sort((a, b) => stampOf(a) - stampOf(b)),
    cutAt: cuts.length > 0 ? Math.max(...cuts) : undefined,
    missing: logs.filter((log) => !answered.has(log)).map(({ name }) => name),
  }
}

async function readBack({ clock, services }: Router, source: string, wanted: PageRequest, bounds: Bounds) {
  const blocks: Block[] = []
  let { scanBytes, events = Infinity } = bounds
  let stretch: PageRequest['stretch']
  let stamp: number | undefined
  do {
    await giveWay(clock)
    const asking = call(services.open, { service: 'history', to: source, args: { ...wanted, stretch } }, pageSchema)
    const page = await within(clock, PAGE_WAIT_MS, asking).catch(() => undefined)
    if (!page) return undefined
    blocks.unshift(page.block)
    stretch = page.value.next
    stamp = page.value.stamp ?? stamp
    // A page of nothing counts too, so that the reading ends whatever the log says.
    scanBytes -= Math.max(page.value.scannedBytes, page.block.recordBytes(), 1024)
    events -= page.block.count
  } while (stretch && scanBytes > 0 && events > 0)
  return {
    events: blocks.flatMap((block) => block.positions.map((_, at): Stored => ({ source, block, at }))),
    cutAt: stretch && stamp,
  }
}

export async function recentEvents(router: Router, { types, filter, limit }: RecentRequest): Promise<RecentEvent[]> {
  compileFilter(filter)
  const wanted = { types: checkedTypes(types), filter }
  const { events } = await readHistory(router, wanted, { scanBytes: RECENT_SCAN_BYTES, events: limit })
  const newestFirst: RecentEvent[] = []
  let characters = 0
  for (const { source, block, at } of events.slice(-limit).reverse()) {
    const position = block.positions[at]!
    const { subject, id = `${position}`, timeMs = block.stamps[at]! } = block.attributes(at) ?? {}
    const json = block.json(at)
    characters += json.length
    if (characters > RECENT_SCAN_BYTES) break
    newestFirst.push({ type: block.types[at]!, json, subject, id, timeMs, source, position })
  }
  return newestFirst.reverse()
}

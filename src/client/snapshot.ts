import type { Block } from '../protocol/block.js'
import { errorOf, failureOf } from '../protocol/circuits.js'
import { CovercastError } from '../protocol/errors.js'
import { checked } from '../protocol/frame.js'
import {
  offeringLogsSchema,
  type SnapshotPage,
  type SnapshotRequest,
  snapshotPageSchema,
} from '../protocol/latest-messages.js'
import type { Cursor } from '../protocol/position.js'
import { deliveryCost } from '../protocol/session-messages.js'
import { typedKeyReader } from '../storage/event-key.js'
import type { BrokerConnection } from './broker-connection.js'
import { type Event, eventsOf, type Raw } from './event.js'
import type { Delivery } from './subscription.js'

const LIMIT_BYTES = 1024 * 1024 * 1024
const LOGS_AT_ONCE = 16

interface Page extends SnapshotPage {
  log: string
  block: Block
}

/** The latest event of each key, and where in each log the events that follow it begin. */
export interface Snapshot {
  deliveries: Delivery<Event>[]
  cursor: Cursor
  /** To be used for the events that follow. A log that was out of reach is replayed later, and marked by this. */
  eventsOf: typeof eventsOf
}

export async function takeSnapshot(
  connection: BrokerConnection,
  selector: Omit<SnapshotRequest, 'shared'>,
  { raw = false, signal }: { raw?: Raw; signal?: AbortSignal },
): Promise<Snapshot> {
  const keyOf = typedKeyReader(selector.key)
  const { value: logs } = await connection.call({ service: 'snapshot.logs', args: selector.types }, offeringLogsSchema)
  const takenAt = connection.brokerNowMs
  const request = { ...selector, shared: logs.length > 1 }
  const pages = await fetchPages(
    connection,
    logs.flatMap(({ name, reachable }) => (reachable ? name : [])),
    request,
    signal,
  )
  if (!connection.connected) return takeSnapshot(connection, selector, { raw, signal })
  const isLatest = request.shared ? latestOf(pages, keyOf) : () => true
  const places = new Map(pages.flatMap(({ log, end }) => (end ? [[log, end.place] as const] : [])))
  return {
    cursor: [...places],
    deliveries: pages.map((page) => ({
      gaps: page.end?.gaps,
      take() {
        const picks = [...page.block.positions.keys()].filter((at) => isLatest(page, at))
        return eventsOf(page.block, picks, page.log, raw).map((event) => Object.assign(event, { snapshot: true }))
      },
    })),
    eventsOf(block, picks, log) {
      const events = eventsOf(block, picks, log, raw)
      if (places.has(log)) return events
      for (const [index, at] of picks.entries()) if (block.stamps[at]! < takenAt) events[index]!.snapshot = true
      return events
    },
  }
}

/** Where several logs hold a key, the greatest stamp wins, and then the log whose name comes last. */
function latestOf(pages: Page[], keyOf: (block: Block, at: number) => string): (page: Page, at: number) => boolean {
  const latest = new Map<string, { log: string; stamp: number }>()
  for (const { log, block, hidden } of pages) {
    const shown = block.stamps.map((stamp, at) => [keyOf(block, at), stamp] as const)
    for (const [key, stamp] of [...shown, ...hidden]) {
      const other = latest.get(key)
      if (!other || stamp > other.stamp || (stamp === other.stamp && log > other.log)) latest.set(key, { log, stamp })
    }
  }
  return ({ log, block }, at) => latest.get(keyOf(block, at))!.log === log
}

/** The pages of each log that answers in full. */
async function fetchPages(
  connection: BrokerConnection,
  logs: string[],
  request: SnapshotRequest,
  signal: AbortSignal | undefined,
): Promise<Page[]> {
  const fetched: Page[][] = []
  let sizeBytes = 0
  const admit = ({ block, hidden }: Page): void => {
    signal?.throwIfAborted()
    sizeBytes += deliveryCost(block.count + hidden.length, block.payload.length)
    if (sizeBytes > LIMIT_BYTES)
      throw new CovercastError('limit', 'The snapshot is over a gigabyte. Narrow the filter.')
  }
  const work = async (): Promise<void> => {
    while (logs.length > 0) fetched.push(await fetchLog(connection, logs.shift()!, request, admit))
  }
  await Promise.all(Array.from({ length: LOGS_AT_ONCE }, work))
  return fetched.flat()
}

function fetchLog(
  connection: BrokerConnection,
  log: string,
  request: SnapshotRequest,
  admit: (page: Page) => void,
): Promise<Page[]> {
  return new Promise((resolve, reject) => {
    const pages: Page[] = []
    const origin = connection.open(
      { service: 'snapshot', to: log, args: request },
      {
        data(value, block) {
          try {
            const page = { ...checked(value, snapshotPageSchema), log, block: block! }
            admit(page)
            pages.push(page)
            if (page.end) {
              origin.close({})
              resolve(pages)
            } else origin.data(undefined)
          } catch (error) {
            origin.close({ failure: failureOf(error) })
            reject(error)
          }
        },
        close: ({ failure }) => (failure && failure.code !== 'unreachable' ? reject(errorOf(failure)) : resolve([])),
      },
    )
  })
}

import type { FoundGap, Place } from '../../protocol/position.js'
import type { Askers } from '../../protocol/principal.js'
import type { TableShape } from '../../protocol/queries.js'
import type { Horizon } from '../../protocol/record.js'
import type { Change, Store } from '../../storage/store.js'
import type { PartRole } from './placement/orders.js'

/** What was asked for. It changes only when someone applies, pauses or resumes the query, or a fault pauses it. */
export interface Definition {
  readonly name: string
  readonly sql: string
  /** The tables among its inputs. */
  readonly tables: [string, TableShape][]
  /** The inputs that are results, tables included. */
  readonly queries: string[]
  /** It reads and publishes only what all of these may. */
  readonly owners: Askers
  readonly claimedAt: number
  /** The stamp at which it began to take events, and the one from which it replays history. */
  readonly startedAt: number
  readonly since?: number
  readonly paused?: Pause
  /** Gaps in the input that someone has chosen to resume past. */
  readonly skipped?: FoundGap[]
  /** Set if it is one part of a query that is placed or split. */
  readonly part?: PartRole
}

export interface Pause {
  readonly reason: string
  readonly onRequest?: boolean
  readonly gaps?: FoundGap[]
}

/** The gaps to pass once a pause ends. A later one covers the earlier of its kind, which keeps the list short. */
export function skippedAfter({ skipped = [], paused }: Definition): FoundGap[] {
  const gaps = [...skipped, ...(paused?.gaps ?? [])]
  return [...new Map(gaps.map((gap) => [JSON.stringify([gap.source, gap.type, gap.reason]), gap])).values()]
}

/** How far a query has read one log, for published events or for the results of one query or table. */
export interface Bookmark {
  readonly log: string
  readonly results?: string
  readonly lagging?: Horizon['lagging']
  readonly place?: Place
  readonly stamp: number
  /** After a move: the events up to each place that match its filter have been read, by an earlier part. */
  readonly ahead?: { readonly filter: string; readonly place: Place }[]
  /** The log has the query's results from before, and gets no more. */
  readonly isSpent?: boolean
  /** Events of the results' type have been published too, so the query sets no pace unless it is trusted to. */
  readonly isMixed?: boolean
}

/** How far it has got. This is written with its results and its changed state, in one commit. */
export interface Standing {
  bookmarks: Bookmark[]
  horizon: Horizon
  rowsIn: number
  rowsOut: number
  rowsRejected: number
  stateKeys: number
  stateBytes: number
}

export const newStanding = (): Standing => ({
  bookmarks: [],
  horizon: { stamp: 0 },
  rowsIn: 0,
  rowsOut: 0,
  rowsRejected: 0,
  stateKeys: 0,
  stateBytes: 0,
})

export const DEFINITIONS = 'queries/definition/'
export const standingKey = (name: string): string => `queries/standing/${name}`
/** Quoted, so that one name's prefix never starts another's. */
const allStatePrefix = (name: string): string => `queries/state/${JSON.stringify(name)}/`

interface StateOwner {
  readonly name: string
  readonly part?: Pick<PartRole, 'generation'>
}

export const statePrefix = ({ name, part }: StateOwner): string => `${allStatePrefix(name)}${part?.generation ?? 0}/`

const RECORDS_PER_STEP = 500

/** `betweenSteps` lets other work go on meanwhile. */
export async function readState(
  store: Store,
  owner: StateOwner,
  betweenSteps?: () => Promise<void>,
): Promise<Map<string, Uint8Array>> {
  const prefix = statePrefix(owner)
  const records = new Map<string, Uint8Array>()
  for await (const [key, bytes] of store.scan(prefix)) {
    if (records.set(key.slice(prefix.length), bytes).size % RECORDS_PER_STEP === 0) await betweenSteps?.()
  }
  return records
}

/** Removes all of a query's state, or all but one generation. */
export async function stateRemovals(store: Store, name: string, generation?: number): Promise<Change[]> {
  const kept = generation === undefined ? undefined : statePrefix({ name, part: { generation } })
  const changes: Change[] = []
  for await (const [key] of store.scan(allStatePrefix(name)))
    if (!kept || !key.startsWith(kept)) changes.push([key, undefined])
  return changes
}

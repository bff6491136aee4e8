import type { Row } from '../../../cep/row.js'
import { ANY_PART, feederOf } from '../../../cep/runtime/feeders.js'
import type { LiveQuery } from '../../../cep/runtime/live-query.js'
import { STEPS_PER_HAPPENING } from '../../../cep/runtime/timeline.js'
import type { Block } from '../../../protocol/block.js'
import type { Clock } from '../../../protocol/clock.js'
import type { FoundGap } from '../../../protocol/position.js'
import { type Delivery, eventRow } from './delivery.js'
import type { InputLog } from './input-log.js'

const ROWS_PER_CLOCK_CHECK = 16
const STEPS_PER_CLOCK_CHECK = 32

/** Why the merge stopped: it waits for more input, its time ran out, or some input is gone. */
export type Stop = 'waiting' | 'busy' | FoundGap[]

/** Feeds a query the events of several logs in order of stamp, and moves its time on as far as all of them allow. */
export class Merge {
  rowsIn = 0
  /** Set when the query has done anything. */
  hasWorked = false
  lagging = new Map<string, number>()
  /** Time goes no further than this stamp. */
  ceiling = Infinity

  constructor(
    private readonly query: LiveQuery,
    /** The logs for which deadlines may be yet to fire, each with the stamp up to which all have. */
    public unsettled: ReadonlyMap<string, number>,
    private readonly clock: Clock,
    /** True while the results in hand should be stored before any more are made. */
    private readonly isFull: () => boolean,
  ) {}

  run(logs: readonly InputLog[], localStamp: number, untilMs: number): Stop {
    const { query } = this
    for (;;) {
      const log = earliestOf(logs)
      const stamp = log?.nextStamp ?? Infinity
      // A backlog from before the query's time is read first; only its own keys have waited for it.
      if (stamp >= query.now) {
        const reached = Math.min(stamp, this.ceiling, frontierOf(logs) ?? (log ? stamp : localStamp))
        if (!this.advance(logs, reached, untilMs)) return 'busy'
        if (!log || reached < stamp) return 'waiting'
      } else if (!this.lagging.has(log!.id)) this.noteLagging(logs)
      const delivery = log!.deliveries.first!
      if (delivery.gaps) return delivery.gaps
      const isDone = this.read(log!, delivery, logs.length === 1 && log!.isAwaited, untilMs)
      log!.dropRead()
      if (!isDone || this.mustStop(untilMs)) return 'busy'
    }
  }

  private mustStop(untilMs: number): boolean {
    return this.clock.monotonic() >= untilMs || this.isFull()
  }

  private advance(logs: readonly InputLog[], stamp: number, untilMs: number): boolean {
    const { query } = this
    this.noteLagging(logs)
    if (query.nextDue <= Math.max(stamp, query.now)) this.hasWorked = true
    while (!query.advance(stamp, STEPS_PER_CLOCK_CHECK)) if (this.mustStop(untilMs)) return false
    this.unsettled = this.lagging
    return true
  }

  private noteLagging(logs: readonly InputLog[]): void {
    const isBehind = (log: InputLog) => !log.isAwaited || log.progress < this.query.now
    if (this.lagging.size === 0 && !logs.some((log) => isBehind(log) || log.upstreamLagging)) return
    const lagging = new Map<string, number>()
    const note = (feeder: string, stamp: number) => lagging.set(feeder, Math.min(stamp, lagging.get(feeder) ?? stamp))
    for (const log of logs) {
      const { results } = log.source
      if (isBehind(log)) note(log.id, log.progress)
      if (isBehind(log) && results !== undefined) note(feederOf(results, ANY_PART), log.progress)
      for (const [feeder, stamp] of log.upstreamLagging ?? []) note(feederOf(results!, feeder), stamp)
    }
    const isKnown = ([feeder, stamp]: [string, number]) => this.lagging.get(feeder) === stamp
    if (lagging.size === this.lagging.size && [...lagging].every(isKnown)) return
    this.lagging = lagging
    this.unsettled = new Map([...lagging, ...this.unsettled])
    this.query.setLagging(lagging)
  }

  /** Reads the events that share the next stamp, unless time runs out first. A log that `isAlone` has no other to wait for. */
  private read(log: InputLog, delivery: Delivery, isAlone: boolean, untilMs: number): boolean {
    const { query } = this
    const goesOn = isAlone && this.ceiling === Infinity && this.lagging.size === 0 && log.source.results === undefined
    this.hasWorked = true
    let checkedSteps = query.steps
    for (let stamp = delivery.stamp, count = 1; stamp !== undefined; count++) {
      const { cause } = delivery
      query.push(delivery.take(log.name), cause?.decided ?? stamp, log.feedersOf(cause))
      this.rowsIn++
      // The first rows are timed more often, in case each takes long.
      const isCheckDue = count === 1 || count === 4 || count % ROWS_PER_CLOCK_CHECK === 0
      const mayHaveLeftWork = query.steps - checkedSteps >= STEPS_PER_HAPPENING
      if (isCheckDue || mayHaveLeftWork) {
        if (this.mustStop(untilMs)) return false
        // The next row would have it all done at once.
        if (mayHaveLeftWork && query.nextDue <= query.now) break
        checkedSteps = query.steps
      }
      // Results of one stamp may differ in which logs their query had given up on.
      if (cause?.lagging || delivery.cause?.lagging) break
      const next = delivery.stamp
      if (next !== stamp && !(goesOn && next !== undefined && next < query.nextDue)) break
      stamp = next
    }
    return true
  }
}

export function rowOf(block: Block, at: number, source: string, parse: (json: string) => unknown): Row {
  const { types, positions, stamps } = block
  return eventRow(parse(block.json(at)), block.attributes(at), types[at]!, source, positions[at]!, stamps[at]!)
}

/** At equal stamps a table's change goes before the stream's row. */
function earliestOf(logs: readonly InputLog[]): InputLog | undefined {
  let earliest: InputLog | undefined
  let earliestStamp = Infinity
  for (const log of logs) {
    const stamp = log.nextStamp
    if (stamp === undefined || stamp > earliestStamp || (stamp === earliestStamp && !log.source.isTable)) continue
    earliest = log
    earliestStamp = stamp
  }
  return earliest
}

/** The stamp that every awaited log has reached, if any is awaited. */
function frontierOf(logs: readonly InputLog[]): number | undefined {
  let frontier: number | undefined
  for (const log of logs) if (log.isAwaited) frontier = Math.min(frontier ?? Infinity, log.progress)
  return frontier
}

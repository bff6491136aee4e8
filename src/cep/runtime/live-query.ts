import { messageOf } from '../../protocol/errors.js'
import { faultsIn, QueryLimitError, stateLimitError } from '../errors.js'
import type { AlertStanding, Emit } from '../operator.js'
import { DEFAULT_MAX_STATE_BYTES } from '../options.js'
import type { Plan } from '../plan/statement.js'
import type { Row } from '../row.js'
import { type Feeders, isShared } from './feeders.js'
import { LiveStage, type Moment } from './live-stage.js'
import type { StateChange } from './saved-keys.js'
import { wire } from './wiring.js'

/** The part of `max_state` that resting keys may take, on top of it. */
const RESTING_SHARE = 1 / 4

export interface LiveOutput {
  result(row: Row): void
  rejected(row: Row, reason: string): void
}

/**
 * A query over live input. It reads no clock: time is the stamps that it is given. After it has thrown, it is of no
 * more use, and the query goes on from its saved records.
 */
export class LiveQuery {
  /** No row with an earlier stamp will come, except from a lagging log. Whoever restores the query restores this. */
  now = -Infinity
  private readonly entries: Map<string, Emit>
  private readonly stages: LiveStage[]
  private readonly moment: Moment = { stamp: 0, feeders: new Set(), lagging: new Map(), isEnding: false, steps: 0 }
  private readonly maxStateBytes: number

  constructor(plan: Plan, output: LiveOutput) {
    let lastRejected: Row | undefined
    const reject = (inHand: Row, thrown: unknown) => {
      for (const [row, problem] of faultsIn(inHand, thrown)) {
        if (problem instanceof QueryLimitError) throw problem
        // Both sides of a self-join may refuse the same row.
        if (row !== lastRejected) output.rejected(row, messageOf(problem))
        lastRejected = row
      }
    }
    let count = 0
    const { entries, stages } = wire(plan.result.node, plan.options, output.result, reject, (node, options, emit) => {
      return new LiveStage(node, String(count++), options, this.moment, emit, reject)
    })
    this.entries = entries
    this.stages = stages
    this.maxStateBytes = plan.options.maxStateBytes ?? DEFAULT_MAX_STATE_BYTES
    for (const stage of stages) stage.awaitSlowResults(stages)
  }

  /** Restores the saved state, before any row is pushed. It yields after each small part of the work. */
  *load(records: ReadonlyMap<string, Uint8Array>): Generator<void> {
    for (const stage of this.stages) yield* stage.load(records)
  }

  /** The stamp at which something will next happen even if no row comes, or Infinity. */
  get nextDue(): number {
    let due = Infinity
    for (const stage of this.stages) due = Math.min(due, stage.nextDue)
    return due
  }

  /** Grows with the work done on waiting rows and deadlines. */
  get steps(): number {
    return this.moment.steps
  }

  /** The stamp that a lagging log must reach for the first of the keys that it holds to go on, or Infinity. */
  get heldDue(): number {
    return Math.min(...this.stages.map((stage) => stage.heldDue))
  }

  /** As of the last save. */
  get size(): { keys: number; bytes: number } {
    return {
      keys: this.stages.reduce((sum, stage) => sum + stage.activeKeys, 0),
      bytes: this.stages.reduce((sum, stage) => sum + stage.saved.activeBytes, 0),
    }
  }

  /** As of the last save, with the keys that rest. */
  get savedBytes(): number {
    return this.stages.reduce((sum, { saved }) => sum + saved.activeBytes + saved.restingBytes, 0)
  }

  /** The stamp of the row or deadline in hand, and the logs that feed its key unless others may hold it too. */
  get cause(): { stamp: number; feeders: Feeders | undefined } {
    const { stamp, feeders } = this.moment
    const mixesTypes = this.stages.length > 0 && this.entries.size > 1
    return { stamp, feeders: mixesTypes || isShared(feeders) ? undefined : feeders }
  }

  *alerts(): Generator<AlertStanding> {
    for (const stage of this.stages) yield* stage.alerts()
  }

  /** Rows of all logs that are not lagging must come in order of stamp. A row may leave work due, for `advance`. */
  push(row: Row, stamp: number, feeders: Feeders): void {
    const { moment } = this
    const isLagging = moment.lagging.size > 0 && [...feeders].some((log) => moment.lagging.has(log))
    if (!isLagging) this.advance(stamp)
    moment.stamp = isLagging ? stamp : this.now
    moment.feeders = feeders
    this.entries.get(row.type!)?.(row)
  }

  /** Fires what is due by `stamp`, in order. With a `limit` it may stop after that many steps, and then returns false. */
  advance(stamp: number, limit = Infinity): boolean {
    const { moment } = this
    for (const end = moment.steps + limit; ; moment.steps++) {
      let first: LiveStage | undefined
      let firstDue = Infinity
      for (const stage of this.stages) {
        const due = stage.nextDue
        if (due >= firstDue) continue
        first = stage
        firstDue = due
      }
      if (firstDue > stamp && firstDue > this.now) break
      if (moment.steps >= end) return false
      if (firstDue > this.now) this.now = firstDue
      first!.step()
    }
    if (stamp > this.now) this.now = stamp
    return true
  }

  /** Names the logs that are cut off or catching up, each with the stamp up to which its rows have been pushed. */
  setLagging(lagging: ReadonlyMap<string, number>): void {
    this.moment.lagging = lagging
    for (const stage of this.stages) stage.laggingChanged()
  }

  /** The input has ended. */
  finish(): void {
    this.advance(this.now)
    this.moment.stamp = this.now
    this.moment.isEnding = true
    for (const stage of this.stages) stage.finish()
  }

  /** Does part of the work of `save` ahead of it: up to `limit` keys of a stage. True if more may remain. */
  prepareSave(limit: number): boolean {
    return this.stages.some(({ saved }) => saved.prepare(limit) === limit)
  }

  /** The records that have changed since the last save. Throws if the state is past its limit. */
  save(): StateChange[] {
    const changes: StateChange[] = []
    for (const stage of this.stages) {
      stage.forget(this.now, (this.maxStateBytes * RESTING_SHARE) / this.stages.length)
      stage.save(changes)
    }
    const { keys, bytes } = this.size
    if (bytes > this.maxStateBytes) throw stateLimitError(bytes, this.maxStateBytes, keys)
    return changes
  }
}

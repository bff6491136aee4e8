import type { Clock } from '../protocol/clock.js'
import { type Reading, stampBefore } from '../protocol/position.js'

export type Steps = Reading['steps']

/** What lets a later process on the same run of a machine tell the ages of earlier stamps. */
export interface Timekeeping {
  boot: string | undefined
  firstStamp: number
  /** The lead of stamps over the machine's uptime. */
  leadMs: number
  lostMs: number
}

const KEPT_STEPS = 12
/** Smaller gains add up until they make a step. */
const STEP_MS = 50
/** The two clocks are read at different moments, and one is rounded. */
const JITTER_MS = 2
/** After the wall clock steps back, stamps run on at this rate until it catches up, so that timers still fire. */
const WAITING_RATE = 0.9

/** Follows the wall clock, but never goes back, and remembers where it leapt forward. */
export class StampClock {
  /** Replaced, not changed, when a step is added. */
  steps: Steps
  /** The age of a later stamp than this can be told. */
  private readonly firstStamp: number
  private stepsSinceBoot: Steps = []
  private readonly clock: Clock
  private anchor: number
  private anchoredAt: number
  /** The least lead that stamps have had over monotonic time since the last step. */
  private leadMs: number
  private gainedMs = 0
  /** How much time has passed since `firstStamp` that stamps have not counted. */
  private lostMs = 0
  private kept: Timekeeping | undefined

  /** `before` is the last reading that was stored, and `floor` the least stamp that may be given. */
  constructor(clock: Clock, before: Reading | undefined, floor: number, kept?: Timekeeping) {
    this.clock = clock
    this.anchor = Math.max(clock.now(), floor, before?.stamp ?? 0)
    this.firstStamp = this.anchor
    this.anchoredAt = clock.monotonic()
    this.leadMs = this.anchor - this.anchoredAt
    if (clock.boot && kept?.boot === clock.boot.id) {
      this.firstStamp = kept.firstStamp
      this.lostMs = kept.lostMs + Math.max(0, kept.leadMs + STEP_MS - (this.leadMs - clock.boot.uptimeMs))
    }
    // Nothing tells how much of the time since the last boot really passed.
    this.steps = before ? withStep(before.steps, this.anchor, this.anchor - before.stamp) : []
  }

  now(): number {
    // In this order, a pause between the two reads can only look like a gain, which is the safe mistake.
    const monotonic = this.clock.monotonic()
    const wall = this.clock.now()
    const waiting = this.anchor + Math.floor((monotonic - this.anchoredAt) * WAITING_RATE)
    if (wall >= waiting) {
      this.anchor = wall
      this.anchoredAt = monotonic
    }
    const stamp = Math.max(wall, waiting)
    this.lostMs += Math.max(0, this.leadMs - (stamp - monotonic))
    this.leadMs = Math.min(this.leadMs, stamp - monotonic)
    this.gainedMs = Math.ceil(stamp - monotonic - this.leadMs)
    if (this.gainedMs >= STEP_MS) {
      this.steps = withStep(this.steps, stamp, this.gainedMs)
      this.stepsSinceBoot = withStep(this.stepsSinceBoot, stamp, this.gainedMs)
      this.leadMs = stamp - monotonic
      this.gainedMs = 0
    }
    return stamp
  }

  /** Replaced, not changed, when it must be stored again. */
  get timekeeping(): Timekeeping {
    const { boot } = this.clock
    const leadMs = Math.ceil(this.leadMs - (boot?.uptimeMs ?? 0))
    const lostMs = Math.ceil(this.lostMs)
    if (this.kept?.leadMs !== leadMs || this.kept.lostMs !== lostMs)
      this.kept = { boot: boot?.id, firstStamp: this.firstStamp, leadMs, lostMs }
    return this.kept
  }

  reading(): Reading {
    const stamp = this.now()
    return { stamp, steps: this.gainedMs > JITTER_MS ? [...this.steps, [stamp, this.gainedMs]] : this.steps }
  }

  /** At least the time that has passed since `stamp`. Undefined across a restart of the machine, when no clock ran on. */
  ageOf(stamp: number): number | undefined {
    // A gain too small to be a step may hide as great a loss.
    return stamp > this.firstStamp ? this.now() - stamp + this.lostMs + STEP_MS : undefined
  }

  /**
   * Events stamped before this are older than `ageMs`. Downtime counts, but a step of the running clock does not: a
   * device that starts in 1970 and then learns the time must not find its backlog expired.
   */
  expiry(now: number, ageMs: number): number {
    return stampBefore({ stamp: now, steps: this.stepsSinceBoot }, ageMs)
  }
}

/** Two steps merge at the later one's stamp, which can only make `stampBefore` earlier. The oldest matter least. */
function withStep(steps: Steps, stamp: number, sizeMs: number): Steps {
  if (sizeMs <= 0) return steps
  const all: Steps = [...steps, [stamp, sizeMs]]
  if (all.length <= KEPT_STEPS) return all
  return [[all[1]![0], all[0]![1] + all[1]![1]], ...all.slice(2)]
}

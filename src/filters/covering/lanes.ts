import type { Intervals } from '../normal-form/intervals.js'

/** A root, as far as a lane is concerned: what it asks of the one operand in which the lane's roots differ. */
export interface Part {
  readonly intervals: Intervals
  readonly text: string
}

/** What is announced as one filter. The groups of a lane do not overlap, and none has another in its gaps. */
export interface Group<P extends Part> {
  readonly intervals: Intervals
  /** Its part, if it has just one. */
  readonly sole: P | undefined
}

export interface Regrouping<P extends Part> {
  readonly gone: readonly Group<P>[]
  readonly made: readonly Group<P>[]
  /** What the groups that were made hold, beyond what any one that is gone held. */
  readonly gained: Intervals
}

/** Groups roots that are alike but for one condition, and of which none covers another. */
export interface Lane<P extends Part> {
  readonly isEmpty: boolean
  /** Undefined if the lane cannot take the part. */
  add(part: P): Regrouping<P> | undefined
  remove(part: P): Regrouping<P>
}

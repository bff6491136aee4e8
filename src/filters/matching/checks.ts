import { geoDistance } from '../geo.js'
import { encloses, type Intervals, type Point, pointInterval } from '../normal-form/intervals.js'
import type { Axis } from './axes.js'
import type { Probe, Slot } from './probe.js'

/**
 * One link in a chain that ends at a filter. Where many chains start with a check on the same axis, a branch takes
 * the place of those checks and makes them all in one look-up.
 */
export abstract class Check implements Slot {
  abstract readonly next: Slot
  abstract collect(probe: Probe): void
}

/** The value is `keys`, or one of them. */
export class KeyCheck extends Check {
  constructor(
    readonly axis: Axis<Point>,
    readonly keys: Point | ReadonlySet<Point>,
    readonly next: Slot,
  ) {
    super()
  }

  collect(probe: Probe): void {
    const value = this.axis.valueIn(probe)
    if (typeof this.keys === 'object' ? this.keys.has(value!) : this.keys === value) this.next.collect(probe)
  }
}

export class PrefixCheck extends Check {
  constructor(
    readonly axis: Axis<string>,
    readonly prefix: string,
    readonly next: Slot,
  ) {
    super()
  }

  collect(probe: Probe): void {
    if (this.axis.valueIn(probe)?.startsWith(this.prefix)) this.next.collect(probe)
  }
}

/** A word is in a text, or an element in an array. */
export class MemberCheck extends Check {
  constructor(
    readonly axis: Axis<ReadonlySet<Point>>,
    readonly member: Point,
    readonly next: Slot,
  ) {
    super()
  }

  collect(probe: Probe): void {
    if (this.axis.valueIn(probe)?.has(this.member)) this.next.collect(probe)
  }
}

/** `box` holds the least and the greatest value for each coordinate in turn. */
export class BoxCheck extends Check {
  constructor(
    readonly axis: Axis<Float64Array>,
    readonly box: readonly number[],
    readonly next: Slot,
  ) {
    super()
  }

  collect(probe: Probe): void {
    const position = this.axis.valueIn(probe)
    if (position === null) return
    for (let at = 0; at < position.length; at++) {
      if (!(position[at]! >= this.box[2 * at]! && position[at]! <= this.box[2 * at + 1]!)) return
    }
    this.next.collect(probe)
  }
}

export interface Circle {
  readonly latitude: number
  readonly longitude: number
  readonly metres: number
  /** The filter names the centre first. Rounding may tell the two orders apart, so its order is kept. */
  readonly centreFirst: boolean
}

/** The event's latitude and longitude lie within a circle. No branch takes this check: a box before it does. */
export class CircleCheck extends Check {
  private readonly latitude: number
  private readonly longitude: number
  private readonly metres: number
  private readonly centreFirst: boolean

  constructor(
    private readonly place: Axis<Float64Array>,
    circle: Circle,
    readonly next: Slot,
  ) {
    super()
    this.latitude = circle.latitude
    this.longitude = circle.longitude
    this.metres = circle.metres
    this.centreFirst = circle.centreFirst
  }

  collect(probe: Probe): void {
    const place = this.place.valueIn(probe)
    if (place === null) return
    const metres = this.centreFirst
      ? geoDistance(this.latitude, this.longitude, place[0]!, place[1]!)
      : geoDistance(place[0]!, place[1]!, this.latitude, this.longitude)
    if (metres !== null && metres <= this.metres) this.next.collect(probe)
  }
}

interface Test {
  readonly axis: Axis
  readonly intervals: Intervals
  readonly isMembership: boolean
}

/** All the conditions that are not looked up, in one check so that chains stay short. No branch takes it. */
export class Evaluation extends Check {
  constructor(
    private readonly tests: readonly Test[],
    readonly next: Slot,
  ) {
    super()
  }

  collect(probe: Probe): void {
    for (const { axis, intervals, isMembership } of this.tests) {
      const value = axis.valueIn(probe)
      if (value === null) return
      const passes = isMembership
        ? (value as ReadonlySet<Point>).has(intervals[0]!.low)
        : encloses(intervals, pointInterval(value as Point))
      if (!passes) return
    }
    this.next.collect(probe)
  }
}

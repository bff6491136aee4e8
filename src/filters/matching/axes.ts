import type { Envelope } from '../../protocol/envelope.js'
import type { Expression, Step } from '../ast.js'
import { compileValue } from '../filter.js'
import type { View } from '../normal-form/conditions.js'
import type { Point } from '../normal-form/intervals.js'
import { LargeMap } from '../normal-form/large-map.js'
import { toNumber, toNumeric, toText, type Value } from '../values.js'
import { wordsOf } from '../words.js'
import type { Probe } from './probe.js'

export type AxisView = View | 'prefix' | 'coordinate' | 'longitude' | 'ordinal'

/** What an axis reads: the operand, its text, the view taken of it and, for an ordinal, where in the text it starts. */
export interface Reading {
  readonly operand: Expression
  readonly name: string
  readonly view: AxisView
  readonly offset?: number
}

/** One thing that filters ask of an event. It is read at most once an event, however many filters ask. */
export class Axis<Read = unknown> {
  users = 0
  private stamp = -1
  private value: Read | null = null

  /** `path` leads to fields without which the axis is NULL. */
  constructor(
    readonly id: string,
    readonly path: readonly Step[],
    private readonly read: (probe: Probe) => Read | null,
  ) {}

  valueIn(probe: Probe): Read | null {
    if (this.stamp !== probe.stamp) {
      this.value = this.read(probe)
      this.stamp = probe.stamp
    }
    return this.value
  }
}

const ORDINAL_CHARACTERS = 7
const LAST_ASCII = 127

/** A number that never falls as the text from `offset` rises, so that ranges of text can be indexed as numbers. */
export function ordinalOf(text: string, offset: number): number {
  let ordinal = 0
  let digit = 0
  for (let at = offset; at < offset + ORDINAL_CHARACTERS; at++) {
    if (digit < LAST_ASCII) digit = at < text.length ? Math.min(text.charCodeAt(at), LAST_ASCII) : 0
    ordinal = ordinal * (LAST_ASCII + 1) + digit
  }
  return ordinal
}

/** The same meridian, between -180 and 180. */
export const wrapLongitude = (degrees: number): number => degrees - 360 * Math.round(degrees / 360)

const elements = (value: Value, convert: (element: Value) => Point | null) =>
  Array.isArray(value) ? new Set(value.map(convert)) : null

const VIEWS: Record<AxisView, (value: Value, offset: number) => unknown> = {
  number: toNumeric,
  coordinate: toNumber,
  text: toText,
  prefix: toText,
  boolean: (value) => (typeof value === 'boolean' ? Number(value) : null),
  present: (value) => (value === null ? null : 1),
  absent: (value) => (value === null ? 1 : null),
  numberElement: (value) => elements(value, toNumeric),
  textElement: (value) => elements(value, toText),
  word(value) {
    const text = toText(value)
    return text === null ? null : new Set(wordsOf(text))
  },
  longitude(value) {
    const degrees = toNumber(value)
    return degrees === null ? null : wrapLongitude(degrees)
  },
  ordinal(value, offset) {
    const text = toText(value)
    return text === null ? null : ordinalOf(text, offset)
  },
}

function reader(read: (data: unknown, envelope?: Envelope) => Value, view: AxisView, offset: number) {
  const convert = VIEWS[view]
  return (probe: Probe) => convert(read(probe.data, probe.envelope), offset)
}

function positionReader(parts: readonly Axis<number>[]) {
  const position = new Float64Array(parts.length)
  return (probe: Probe) => {
    for (let at = 0; at < parts.length; at++) {
      const coordinate = parts[at]!.valueIn(probe)
      if (coordinate === null) return null
      position[at] = coordinate
    }
    return position
  }
}

/** The axes that an index's filters use. Each is counted as it is asked for, and dropped when no filter needs it. */
export class Axes {
  private readonly byId = new LargeMap<string, Axis>()
  /** 1 while a filter is added, and -1 while the same requests are made again to remove it. */
  change: 1 | -1 = 1

  of<Read>({ operand, name, view, offset = 0 }: Reading): Axis<Read> {
    const id = `${view} ${offset} ${name}`
    const path = operand.kind === 'path' && view !== 'absent' ? operand.steps : []
    return this.use(this.byId.get(id) ?? new Axis(id, path, reader(compileValue(operand), view, offset)))
  }

  /** Several numbers as one position in space. */
  position(readings: readonly Reading[]): Axis<Float64Array> {
    const parts = readings.map((reading) => this.of<number>(reading))
    const id = `position ${parts.map((part) => part.id).join('\n')}`
    return this.use(this.byId.get(id) ?? new Axis(id, parts[0]!.path, positionReader(parts)))
  }

  private use<Read>(axis: Axis): Axis<Read> {
    if (axis.users === 0) this.byId.set(axis.id, axis)
    axis.users += this.change
    if (axis.users === 0) this.byId.delete(axis.id)
    return axis as Axis<Read>
  }
}

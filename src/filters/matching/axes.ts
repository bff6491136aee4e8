import { readTime } from '../../protocol/time.js'
import type { Expression, Step } from '../ast.js'
import { compileValue, type EventReader } from '../filter.js'
import type { View } from '../normal-form/conditions.js'
import { HashTable } from '../normal-form/hash-table.js'
import type { Point } from '../normal-form/intervals.js'
import { CHUNK_DIGITS, chunkOf, digitsOf } from '../normal-form/text-digits.js'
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
export interface Axis<Read = unknown> {
  readonly id: string
  /** Leads to fields without which the axis is NULL. */
  readonly path: readonly Step[]
  users: number
  valueIn(probe: Probe): Read | null
}

function timeReader(operand: Expression): EventReader<number | null> {
  if (operand.kind === 'envelope' && operand.name === 'time') return (_data, envelope) => envelope?.timeMs ?? null
  const read = compileValue(operand)
  return (data, envelope) => readTime(read(data, envelope))
}

class OperandAxis implements Axis {
  readonly path: readonly Step[]
  users = 0
  private stamp = -1
  private value: unknown = null
  private readonly read: EventReader<Value>
  private readonly convert: (value: Value, offset: number) => unknown
  private readonly offset: number

  constructor(
    readonly id: string,
    { operand, view, offset = 0 }: Reading,
  ) {
    this.path = operand.kind === 'path' && view !== 'absent' ? operand.steps : []
    this.read = view === 'time' ? timeReader(operand) : compileValue(operand)
    this.convert = VIEWS[view]
    this.offset = offset
  }

  valueIn(probe: Probe): unknown {
    if (this.stamp !== probe.stamp) {
      this.value = this.convert(this.read(probe.data, probe.envelope), this.offset)
      this.stamp = probe.stamp
    }
    return this.value
  }
}

/** Several numbers as one position in space. */
class PositionAxis implements Axis<Float64Array> {
  readonly path: readonly Step[]
  users = 0
  private stamp = -1
  private isWhole = false
  private readonly position: Float64Array

  constructor(
    readonly id: string,
    private readonly parts: readonly Axis<number>[],
  ) {
    this.path = parts[0]!.path
    this.position = new Float64Array(parts.length)
  }

  valueIn(probe: Probe): Float64Array | null {
    if (this.stamp !== probe.stamp) {
      this.isWhole = this.read(probe)
      this.stamp = probe.stamp
    }
    return this.isWhole ? this.position : null
  }

  private read(probe: Probe): boolean {
    for (let at = 0; at < this.parts.length; at++) {
      const coordinate = this.parts[at]!.valueIn(probe)
      if (coordinate === null) return false
      this.position[at] = coordinate
    }
    return true
  }
}

/** A number that never falls as the text from `offset` rises. */
export const ordinalOf = (text: string, offset: number): number => chunkOf(digitsOf(text, offset, CHUNK_DIGITS), 0, 0)

/** The same meridian, between -180 and 180. */
export const wrapLongitude = (degrees: number): number => degrees - 360 * Math.round(degrees / 360)

const elements = (value: Value, convert: (element: Value) => Point | null) =>
  Array.isArray(value) ? new Set(value.map(convert)) : null

const VIEWS: Record<AxisView, (value: Value, offset: number) => unknown> = {
  number: toNumeric,
  coordinate: toNumber,
  time: toNumber,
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

/** The axes that an index's filters use. Each is counted as it is asked for, and dropped when no filter needs it. */
export class Axes {
  private readonly byId = new HashTable<string, Axis>()
  /** 1 while a filter is added, and -1 while the same requests are made again to remove it. */
  change: 1 | -1 = 1

  of<Read>(reading: Reading): Axis<Read> {
    const id = `${reading.view} ${reading.offset ?? 0} ${reading.name}`
    return this.use(this.byId.get(id) ?? new OperandAxis(id, reading))
  }

  position(readings: readonly Reading[]): Axis<Float64Array> {
    const parts = readings.map((reading) => this.of<number>(reading))
    const id = `position ${parts.map((part) => part.id).join('\n')}`
    return this.use(this.byId.get(id) ?? new PositionAxis(id, parts))
  }

  private use<Read>(axis: Axis): Axis<Read> {
    if (axis.users === 0) this.byId.set(axis.id, axis)
    axis.users += this.change
    if (axis.users === 0) this.byId.delete(axis.id)
    return axis as Axis<Read>
  }
}

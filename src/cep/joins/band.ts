import { BTreeEx as BTree } from 'sorted-btree/extended/index.js'
import type { Expression } from '../../filters/ast.js'
import { MIRRORED } from '../../filters/comparison.js'
import { compileExpression, type Scope } from '../../filters/evaluator.js'
import { printExpression } from '../../filters/printer.js'
import { nodesOf } from '../../filters/tree.js'
import { toNumber, type Value } from '../../filters/values.js'
import type { Row } from '../row.js'
import { isDeletion, type Members } from './changes.js'
import { joinedTo, pairOf } from './pair.js'
import type { SideOf } from './time-bound.js'

type Reader = (row: Row) => Value

/** What a stream's row asks of one value of a table's rows, as `s.before < t.above AND t.above <= s.price` does. */
export interface Band {
  readonly value: Reader
  readonly lows: Reader[]
  readonly highs: Reader[]
}

/** These compare as plain values and cannot fail, so they may be worked out ahead of a condition that guards them. */
const SAFE_KINDS: readonly Expression['kind'][] = ['path', 'literal', 'arithmetic', 'negate']
const isPlain = (node: Expression): boolean => nodesOf(node).every(({ kind }) => SAFE_KINDS.includes(kind))

/** One with both ends, if the conditions hold such a one. */
export function bandIn(
  conditions: readonly Expression[],
  tableSide: number,
  sideOf: SideOf,
  scope: Scope<Row>,
): Band | undefined {
  const readerOf = (node: Expression, side: number): Reader => {
    const read = compileExpression(node, scope)
    return (row) => read(joinedTo(pairOf(side, row, null), row))
  }
  const bands = new Map<string, Band>()
  for (const condition of conditions) {
    if (condition.kind !== 'compare' || condition.operator === '=' || condition.operator === '<>') continue
    const { left, right, operator } = condition
    const [own, bound, order] = sideOf(left) === tableSide ? [left, right, operator] : [right, left, MIRRORED[operator]]
    if (sideOf(own) !== tableSide || sideOf(bound) !== 1 - tableSide || !isPlain(own) || !isPlain(bound)) continue
    const band = bands.get(printExpression(own)) ?? { value: readerOf(own, tableSide), lows: [], highs: [] }
    bands.set(printExpression(own), band)
    band[order.startsWith('>') ? 'lows' : 'highs'].push(readerOf(bound, 1 - tableSide))
  }
  const all = [...bands.values()]
  return all.find(({ lows, highs }) => lows.length > 0 && highs.length > 0) ?? all[0]
}

interface Place {
  /** NaN if it is not a number. */
  readonly value: number
  /** Rows that changed later have a greater one. */
  readonly serial: number
}

const comparePlaces = (a: Place, b: Place): number => (a.value === b.value ? a.serial - b.serial : a.value - b.value)
const numberOf = (value: Value): number => toNumber(value) ?? Number.NaN

/** The rows of one key of a table, in order of a band's value. It is worked out from them, and never saved. */
export class BandIndex {
  private readonly places = new Map<string, Place>()
  private readonly numbers = new BTree<Place, Row>(undefined, comparePlaces)
  /** Text may pass a bound too, but in another order. */
  private readonly others = new Map<Place, Row>()
  private serial = 0

  constructor(
    private readonly band: Band,
    private readonly members: Members,
  ) {
    for (const member of members.values()) this.apply(member)
  }

  apply(change: Row): void {
    const subject = change.subject!
    const before = this.places.get(subject)
    if (before && !this.others.delete(before)) this.numbers.delete(before)
    this.places.delete(subject)
    const value = isDeletion(change) ? null : this.band.value(change)
    if (value === null) return
    const place = { value: numberOf(value), serial: this.serial++ }
    this.places.set(subject, place)
    if (Number.isNaN(place.value)) this.others.set(place, change)
    else this.numbers.set(place, change)
  }

  /** All that may match the stream's row, and perhaps some more, in the order of `members`. */
  candidates(row: Row): Iterable<Row> {
    const lows = this.band.lows.map((read) => read(row))
    const highs = this.band.highs.map((read) => read(row))
    if (lows.includes(null) || highs.includes(null)) return []
    const least = Math.max(...lows.map(numberOf))
    const most = Math.min(...highs.map(numberOf))
    if (Number.isNaN(least) || Number.isNaN(most)) return this.members.values()
    const found = this.numbers.getRange({ value: least, serial: -1 }, { value: most, serial: this.serial })
    for (const other of this.others) found.push(other)
    return found.sort(([a], [b]) => a.serial - b.serial).map(([, member]) => member)
  }
}

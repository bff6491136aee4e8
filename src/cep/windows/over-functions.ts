import type { Call, Expression, Frame } from '../../filters/ast.js'
import type { Evaluator } from '../../filters/evaluator.js'
import { didYouMean, errorAt } from '../../filters/source.js'
import { type Value, valueKey } from '../../filters/values.js'
import { type BoundAggregate, bindAggregate } from '../aggregates/call.js'
import { builtInAggregates, isAggregate } from '../aggregates/catalog.js'
import { slidingOf } from '../aggregates/sliding.js'
import type { PlanContext } from '../plan/context.js'
import type { Row } from '../row.js'
import { newQueue, peek, type Queue, take } from '../runtime/queue.js'
import { type BloomFilter, emptyBloomFilter, remember } from '../sketches/bloom.js'
import { hashText } from '../sketches/hash.js'
import { NEVER } from './window.js'

const DEFAULT_BLOOM_CAPACITY = 100_000
const MAX_BLOOM_CAPACITY = 10_000_000

/** One call with OVER, for one key. */
export interface OverFunction<State = unknown, Input = unknown> {
  /** Its value takes in the later rows of the same time, so it is asked for once they have all been pushed. */
  readonly seesPeers: boolean
  /** For how long a row can affect later ones. */
  readonly memoryMs: number
  create(): State
  read(row: Row): Input
  push(state: State, input: Input, timeMs: number): void
  value(state: State): Value
}

type Compile = (expression: Expression) => Evaluator<Row>

export const RANKS = ['row_number', 'rank', 'dense_rank']
export const ONLY_WITH_OVER = ['lag', 'lead', 'seen_before', ...RANKS]

export function overFunction(call: Call, frame: Frame, compile: Compile, context: PlanContext): OverFunction {
  const refuse = (reason: string) => errorAt(context.source, call.start, reason)
  if (isAggregate(call.name, context.functions.aggregates)) {
    const bound = bindAggregate(call, compile, context)
    const { unit, endsBefore = 0 } = frame
    const preceding = unit === 'rows' ? frame.preceding - endsBefore : frame.preceding
    const toCurrent: OverFunction = (preceding === NEVER ? sinceStart : inFrame)(bound, { unit, preceding })
    return endsBefore === 0 ? toCurrent : endingEarlier(toCurrent, unit === 'range', endsBefore)
  }
  if (call.name === 'lead')
    throw refuse(
      'lead would wait for a row that may never come; use lag from the later row, or NEXT in MATCH_RECOGNIZE',
    )
  if (!ONLY_WITH_OVER.includes(call.name)) {
    const known = [...builtInAggregates.keys(), ...context.functions.aggregates.keys(), ...ONLY_WITH_OVER]
    throw refuse(`${call.name} cannot be used with OVER${didYouMean(call.name, known)}`)
  }
  if (call.over?.frame || call.filter || call.distinct) throw refuse(`${call.name} takes no frame, FILTER or DISTINCT`)
  if (call.name === 'lag') return lag(call, compile, context)
  if (call.name === 'seen_before') return seenBefore(call, compile, context)
  if (call.name === 'row_number') return rowNumber
  throw refuse(`${call.name} ranks the results of one window: write OVER (PARTITION BY window_start ORDER BY …)`)
}

function sinceStart({ aggregate, read }: BoundAggregate<Row>, { unit }: Frame): OverFunction<{ total: unknown }> {
  const fold = aggregate.unmerged ?? aggregate
  return {
    seesPeers: unit === 'range',
    memoryMs: NEVER,
    create: () => ({ total: fold.create() }),
    read,
    push(state, input) {
      if (input !== undefined) state.total = fold.add(state.total, input)
    },
    value: (state) => fold.result(state.total),
  }
}

/** `places` has the time, or the row number, of each row in the frame that the aggregate took. */
interface Framed {
  rows: number
  places: Queue<number>
  parts: unknown
}

function inFrame(bound: BoundAggregate<Row>, { unit, preceding }: Frame): OverFunction<Framed> {
  const aggregate = bound.aggregate.rowByRow ?? bound.aggregate
  const sliding = slidingOf(aggregate)
  const byTime = unit === 'range'
  return {
    seesPeers: byTime,
    memoryMs: byTime ? preceding : NEVER,
    create: () => ({ rows: 0, places: newQueue(), parts: sliding.create() }),
    read(row) {
      const input = bound.read(row)
      return input === undefined ? undefined : aggregate.add(aggregate.create(), input)
    },
    push(state, part, timeMs) {
      const { places, parts } = state
      const place = byTime ? timeMs : state.rows++
      for (; (peek(places) ?? NEVER) < place - preceding; take(places)) sliding.evict(parts)
      if (part === undefined) return
      sliding.push(parts, part)
      places.items.push(place)
    },
    value: (state) => aggregate.result(sliding.total(state.parts)),
  }
}

interface Delayed {
  rows: number
  /** The rows that have yet to enter the frame. */
  waiting: Queue<[place: number, input: unknown]>
  inner: unknown
}

/** Gives `inner` each row only once it is `endsBefore` behind the current one. */
function endingEarlier(inner: OverFunction, byTime: boolean, endsBefore: number): OverFunction<Delayed> {
  return {
    ...inner,
    create: () => ({ rows: 0, waiting: newQueue(), inner: inner.create() }),
    push(state, input, timeMs) {
      const { waiting } = state
      const place = byTime ? timeMs : state.rows++
      waiting.items.push([place, input])
      while ((peek(waiting)?.[0] ?? NEVER) <= place - endsBefore) {
        const [ownPlace, own] = take(waiting)
        inner.push(state.inner, own, ownPlace)
      }
      if (byTime) inner.push(state.inner, undefined, timeMs)
    },
    value: (state) => inner.value(state.inner),
  }
}

/** The argument at `index`, which must be a whole number from `least` to `most`. */
function countArgument(call: Call, index: number, least: number, most: number, { source }: PlanContext) {
  const argument = call.args[index]
  if (!argument) return undefined
  const count = argument.kind === 'literal' ? argument.value : undefined
  if (typeof count === 'number' && Number.isInteger(count) && count >= least && count <= most) return count
  const range = most === NEVER ? `${least} or more` : `from ${least} to ${most}`
  throw errorAt(source, argument.start, `this argument of ${call.name} must be a whole number, ${range}`)
}

function lag(call: Call, compile: Compile, context: PlanContext) {
  const [argument, , fallback, excess] = call.args
  if (!argument || excess) throw errorAt(context.source, call.start, 'write lag(value [, rows back [, default]])')
  const back = countArgument(call, 1, 1, NEVER, context) ?? 1
  const value = compile(argument)
  const otherwise = fallback ? compile(fallback) : () => null
  const lagged: OverFunction<{ earlier: Queue<Value>; value: Value }, [own: Value, otherwise: Value]> = {
    seesPeers: false,
    memoryMs: NEVER,
    create: () => ({ earlier: newQueue(), value: null }),
    read: (row) => [value(row), otherwise(row)],
    push(state, [own, byDefault]) {
      const { earlier } = state
      const isFull = earlier.items.length - earlier.head === back
      state.value = isFull ? peek(earlier)! : byDefault
      if (own === null && call.ignoreNulls) return
      earlier.items.push(own)
      if (isFull) take(earlier)
    },
    value: (state) => state.value,
  }
  return lagged
}

function seenBefore(call: Call, compile: Compile, context: PlanContext) {
  const [argument, , excess] = call.args
  if (!argument || excess) throw errorAt(context.source, call.start, 'write seen_before(value [, capacity])')
  const capacity = countArgument(call, 1, 1, MAX_BLOOM_CAPACITY, context) ?? DEFAULT_BLOOM_CAPACITY
  const seen: OverFunction<{ filter: BloomFilter; value: Value }, Value> = {
    seesPeers: false,
    memoryMs: NEVER,
    create: () => ({ filter: emptyBloomFilter(), value: null }),
    read: compile(argument),
    push(state, value) {
      state.value = value === null ? null : remember(state.filter, hashText(valueKey(value)), capacity)
    },
    value: (state) => state.value,
  }
  return seen
}

const rowNumber: OverFunction<{ rows: number }> = {
  seesPeers: false,
  memoryMs: NEVER,
  create: () => ({ rows: 0 }),
  read: () => undefined,
  push(state) {
    state.rows++
  },
  value: (state) => state.rows,
}

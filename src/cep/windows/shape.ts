import type { Expression } from '../../filters/ast.js'
import { errorAt } from '../../filters/source.js'
import type { PlanContext } from '../plan/context.js'
import type { FunctionFrom } from '../sql/ast.js'
import { evenGrid, type Grid, timeGrid } from './grid.js'

/** One row gives a result in every window that holds it. */
const MAX_OVERLAP = 100_000
const MAX_LENGTH_DAYS = 36_500

/** How TUMBLE, HOP or SESSION cuts up a key's rows. */
export type WindowShape = { readonly time: Expression | undefined } & (
  | { readonly kind: 'time' | 'count'; readonly grid: Grid }
  | { readonly kind: 'session'; readonly gapMs: number; readonly maxLengthMs: number }
)

type Argument = FunctionFrom['args'][number]

const USAGE = {
  TUMBLE: 'TUMBLE(input, time, size [, offset])',
  HOP: 'HOP(input, time, slide, size [, offset])',
  SESSION: 'SESSION(input, time, gap [, max_length])',
  DEDUPLICATE: 'DEDUPLICATE(input, time, duration, key [, key]…)',
}

export function durationOf(node: Expression): number | undefined {
  if (node.kind === 'negate' && node.operand.kind === 'duration') return -node.operand.ms
  return node.kind === 'duration' ? node.ms : undefined
}

/** Takes off the time column, which may be left out, and checks how many arguments follow it. */
export function argumentsOf(from: FunctionFrom, least: number, most: number, { source }: PlanContext) {
  const [first] = from.args
  const hasTime = first !== undefined && !first.rows && durationOf(first.expression) === undefined
  const rest = from.args.slice(hasTime ? 1 : 0)
  if (rest.length < least || rest.length > most) throw errorAt(source, from.start, `write ${USAGE[from.name]}`)
  return { time: hasTime ? first.expression : undefined, rest }
}

function offsetMs({ expression, rows }: Argument, what: string, { source }: PlanContext): number {
  const ms = rows ? undefined : durationOf(expression)
  if (ms === undefined) throw errorAt(source, expression.start, `the ${what} must be a duration, such as 5 MINUTES`)
  if (Math.abs(ms) <= MAX_LENGTH_DAYS * 86_400_000) return ms
  throw errorAt(source, expression.start, `the ${what} may be at most ${MAX_LENGTH_DAYS} days`)
}

export function lengthMs(argument: Argument, what: string, context: PlanContext): number {
  const ms = offsetMs(argument, what, context)
  if (Number.isInteger(ms) && ms > 0) return ms
  throw errorAt(
    context.source,
    argument.expression.start,
    `the ${what} must be a whole number of milliseconds, above 0`,
  )
}

function rowCount({ expression, rows }: Argument, what: string, { source }: PlanContext): number {
  if (!rows) {
    const wayOut = 'for the last n rows at each row, use OVER (… ROWS n PRECEDING)'
    throw errorAt(source, expression.start, `a window is measured in time or in ROWS, not both; ${wayOut}`)
  }
  const count = expression.kind === 'literal' ? expression.value : undefined
  if (typeof count === 'number' && Number.isSafeInteger(count) && count > 0) return count
  throw errorAt(source, expression.start, `the ${what} must be a whole number of rows, above 0`)
}

export function shapeOf(from: FunctionFrom, context: PlanContext): WindowShape {
  const lengths = from.name === 'HOP' ? 2 : 1
  const { time, rest } = argumentsOf(from, lengths, lengths + 1, context)
  const extra = rest[lengths]
  if (from.name === 'SESSION') {
    const maxLengthMs = extra ? lengthMs(extra, 'maximum length', context) : Number.POSITIVE_INFINITY
    return { kind: 'session', time, gapMs: lengthMs(rest[0]!, 'gap', context), maxLengthMs }
  }
  const byCount = rest.some(({ rows }) => rows)
  const measure = byCount ? rowCount : lengthMs
  const size = measure(rest[lengths - 1]!, 'size', context)
  const slide = measure(rest[0]!, 'slide', context)
  if (size / slide > MAX_OVERLAP) {
    throw errorAt(context.source, from.start, `each row would be in over ${MAX_OVERLAP} windows; use a longer slide`)
  }
  if (byCount && extra) throw errorAt(context.source, extra.expression.start, 'a window of ROWS takes no offset')
  if (byCount) return { kind: 'count', time, grid: evenGrid(slide, size, 0) }
  return {
    kind: 'time',
    time,
    grid: timeGrid(slide, size, extra ? offsetMs(extra, 'offset', context) : 0, context.timeZone),
  }
}

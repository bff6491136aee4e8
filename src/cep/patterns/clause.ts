import type { Expression, SortKey } from '../../filters/ast.js'
import { parseSortKeys } from '../../filters/call-syntax.js'
import { parseExpression } from '../../filters/parser.js'
import type { Tokens } from '../../filters/tokens.js'
import { type Pattern, parsePattern, parseVariableName, type VariableName } from './pattern-syntax.js'

/** How MATCH_RECOGNIZE and ALERT divide and order their rows. */
export interface Partitioning {
  readonly partitionBy: readonly Expression[]
  /** The first is the time column, and the others order rows of the same time. */
  readonly orderBy: readonly SortKey[]
}

export interface MatchClause extends Partitioning {
  readonly measures: readonly Measure[]
  readonly rows: RowsPerMatch
  readonly skip: Skip
  readonly pattern: Pattern
  readonly withinMs: number
  readonly subsets: readonly (VariableName & { readonly members: readonly VariableName[] })[]
  readonly definitions: readonly (VariableName & { readonly condition: Expression })[]
}

interface Measure {
  readonly expression: Expression
  readonly name: string
  readonly at: number
}

/** ONE ROW PER MATCH, or ALL ROWS PER MATCH with its option. */
type RowsPerMatch = 'one' | 'showEmpty' | 'omitEmpty' | 'withUnmatched'

type Skip =
  { readonly to: 'pastLastRow' | 'nextRow' } | { readonly to: 'first' | 'last'; readonly variable: VariableName }

const CLAUSES = 'PARTITION BY, ORDER BY, MEASURES, ONE ROW, ALL ROWS, AFTER MATCH, PATTERN, WITHIN, SUBSET, DEFINE'

/** Reads the parentheses after MATCH_RECOGNIZE. */
export function parseMatchClause(tokens: Tokens): MatchClause {
  tokens.expect('(')
  const partitioning = parsePartitioning(tokens)
  const measures = tokens.accept('MEASURES') ? tokens.list(() => parseMeasure(tokens)) : []
  const rows = parseRowsPerMatch(tokens)
  const skip = parseSkip(tokens)
  if (!tokens.accept('PATTERN')) throw tokens.expected(`PATTERN (the order is ${CLAUSES})`)
  const pattern = parsePattern(tokens)
  const withinMs = tokens.accept('WITHIN') ? parseWithin(tokens) : Infinity
  const subsets = tokens.accept('SUBSET') ? tokens.list(() => parseSubset(tokens)) : []
  const definitions = tokens.accept('DEFINE') ? tokens.list(() => parseDefinition(tokens)) : []
  if (!tokens.accept(')')) throw tokens.expected(`"," or ")" (the order is ${CLAUSES})`)
  return { ...partitioning, measures, rows, skip, pattern, withinMs, subsets, definitions }
}

export function parsePartitioning(tokens: Tokens): Partitioning {
  const partitionBy = tokens.accept('PARTITION', 'BY') ? tokens.list(() => parseExpression(tokens)) : []
  const orderBy = tokens.accept('ORDER', 'BY') ? parseSortKeys(tokens) : []
  const [time] = orderBy
  if (time?.descending) {
    throw tokens.error('rows are read forward in time, so the time column cannot be DESC', time.expression.start)
  }
  return { partitionBy, orderBy }
}

export function parseDurationMs(tokens: Tokens): number {
  const duration = parseExpression(tokens)
  if (duration.kind === 'duration' && duration.ms >= 0) return duration.ms
  throw tokens.error("expected a duration, such as 5 MINUTES or INTERVAL '5' MINUTE", duration.start)
}

function parseWithin(tokens: Tokens): number {
  const at = tokens.peek().start
  const withinMs = parseDurationMs(tokens)
  if (withinMs === 0) throw tokens.error('nothing can match WITHIN no time: give a duration above zero', at)
  return withinMs
}

function parseMeasure(tokens: Tokens): Measure {
  const expression = parseExpression(tokens)
  if (!tokens.accept('AS')) throw tokens.expected('AS and a name for the measure')
  const at = tokens.peek().start
  return { expression, name: tokens.name('a name for the measure'), at }
}

function parseRowsPerMatch(tokens: Tokens): RowsPerMatch {
  if (tokens.accept('ONE')) tokens.expect('ROW', 'PER', 'MATCH')
  else if (tokens.accept('ALL')) {
    tokens.expect('ROWS', 'PER', 'MATCH')
    if (tokens.accept('OMIT', 'EMPTY', 'MATCHES')) return 'omitEmpty'
    if (tokens.accept('WITH', 'UNMATCHED', 'ROWS')) return 'withUnmatched'
    tokens.accept('SHOW', 'EMPTY', 'MATCHES')
    return 'showEmpty'
  }
  return 'one'
}

function parseSkip(tokens: Tokens): Skip {
  if (!tokens.accept('AFTER')) return { to: 'pastLastRow' }
  tokens.expect('MATCH', 'SKIP')
  if (tokens.accept('PAST', 'LAST', 'ROW')) return { to: 'pastLastRow' }
  if (!tokens.accept('TO')) throw tokens.expected('PAST LAST ROW, TO NEXT ROW, or TO [FIRST | LAST] and a variable')
  if (tokens.accept('NEXT', 'ROW')) return { to: 'nextRow' }
  // In `SKIP TO First PATTERN (…)`, First is the variable.
  const bare = tokens.at('PATTERN', 1) && tokens.at('(', 2)
  const to = !bare && tokens.accept('FIRST') ? 'first' : 'last'
  if (!bare && to === 'last') tokens.accept('LAST')
  return { to, variable: parseVariableName(tokens) }
}

function parseSubset(tokens: Tokens): MatchClause['subsets'][number] {
  const name = parseVariableName(tokens)
  tokens.expect('=', '(')
  const members = tokens.list(() => parseVariableName(tokens))
  tokens.expect(')')
  return { ...name, members }
}

function parseDefinition(tokens: Tokens): MatchClause['definitions'][number] {
  const name = parseVariableName(tokens)
  tokens.expect('AS')
  return { ...name, condition: parseExpression(tokens) }
}

import type { Call, CastType, Expression, Frame, Over, SortKey } from './ast.js'
import { startsValue } from './operand-syntax.js'
import { Precedence, parseFrom } from './parser.js'
import { didYouMean } from './source.js'
import type { Tokens } from './tokens.js'

const TYPE_NAMES: Readonly<Record<CastType, readonly string[]>> = {
  double: ['DOUBLE', 'FLOAT', 'REAL', 'DECIMAL', 'NUMERIC', 'NUMBER'],
  bigint: ['BIGINT', 'INTEGER', 'INT', 'SMALLINT', 'TINYINT'],
  varchar: ['VARCHAR', 'TEXT', 'STRING', 'CHAR'],
  boolean: ['BOOLEAN', 'BOOL'],
  timestamp: ['TIMESTAMP', 'TIMESTAMPTZ'],
  date: ['DATE'],
}

/** `name(arguments)` and the clauses that may follow it. The cursor is on the name. */
export function parseCall(tokens: Tokens, start: number, semantics?: Call['semantics']): Expression {
  const name = tokens.next().text.toLowerCase()
  tokens.next()
  if (name === 'cast' || name === 'try_cast') return parseCast(tokens, start)
  const written = parseWordedArguments(tokens, name) ?? parseArguments(tokens, name)
  const ignoreNullsInside = parseNullTreatment(tokens)
  if (!tokens.accept(')')) throw tokens.expected('"," or ")"')
  const inside = tokens.accept('WITHIN', 'GROUP') ? parseWithinGroup(tokens, written) : written
  const ignoreNulls = parseNullTreatment(tokens) ?? ignoreNullsInside
  const filter = parseFilterClause(tokens)
  const over = parseOver(tokens)
  return { kind: 'call', ...inside, ignoreNulls, filter, over, semantics, start, end: tokens.previousEnd }
}

type Inside = Pick<Call, 'name' | 'args' | 'distinct' | 'orderBy'>

function parseArguments(tokens: Tokens, name: string): Inside {
  if (tokens.at(')')) return { name, args: [] }
  const following = tokens.peek(1)
  const hasValueNext = startsValue(following) || following.key === '-' || following.key === 'NOT'
  const distinct = (hasValueNext && tokens.accept('DISTINCT')) || undefined
  if (!distinct && startsValue(following)) tokens.accept('ALL')
  const args = tokens.list(() => parseArgument(tokens))
  if (name === 'substring' && args.length === 1) {
    for (const word of ['FROM', 'FOR']) if (tokens.accept(word)) args.push(parseFrom(tokens))
  }
  return { name, args, distinct, orderBy: tokens.accept('ORDER', 'BY') ? parseSortKeys(tokens) : undefined }
}

function parseArgument(tokens: Tokens): Expression {
  const { text, start } = tokens.peek()
  if (tokens.accept('*')) return { kind: 'star', start, end: tokens.previousEnd }
  if (tokens.atName() && tokens.at('.', 1) && tokens.at('*', 2)) {
    tokens.position += 3
    return { kind: 'star', qualifier: text, start, end: tokens.previousEnd }
  }
  if (tokens.atName() && tokens.at('=>', 1)) throw tokens.error('write a lambda as x -> …', tokens.peek(1).start)
  if (!(tokens.atName() && tokens.at('->', 1))) return parseFrom(tokens)
  tokens.position += 2
  tokens.parameters.push(text)
  try {
    return { kind: 'lambda', parameter: text, body: parseFrom(tokens), start, end: tokens.previousEnd }
  } finally {
    tokens.parameters.pop()
  }
}

/** The standard's calls with words between their arguments, as the plain calls that they equal. */
function parseWordedArguments(tokens: Tokens, name: string): Inside | undefined {
  if (name === 'extract') {
    const part = tokens.name('a part of a time, such as HOUR').toLowerCase()
    tokens.expect('FROM')
    return { name: part, args: [parseFrom(tokens)] }
  }
  if (name === 'position') {
    const sought = parseFrom(tokens, Precedence.concat)
    tokens.expect('IN')
    return { name: 'strpos', args: [parseFrom(tokens), sought] }
  }
  const side = ['BOTH', 'LEADING', 'TRAILING'].indexOf(tokens.peek().key)
  if (name !== 'trim' || side < 0 || !(tokens.at('FROM', 1) || startsValue(tokens.peek(1)))) return undefined
  tokens.next()
  const characters = tokens.at('FROM') ? [] : [parseFrom(tokens)]
  tokens.expect('FROM')
  return { name: ['trim', 'ltrim', 'rtrim'][side]!, args: [parseFrom(tokens), ...characters] }
}

/** `WITHIN GROUP (ORDER BY …)` sorts an aggregate's values. For a percentile it names them too. */
function parseWithinGroup(tokens: Tokens, inside: Inside): Inside {
  tokens.expect('(', 'ORDER', 'BY')
  const orderBy = parseSortKeys(tokens)
  tokens.expect(')')
  if (!inside.name.startsWith('percentile_')) return { ...inside, orderBy }
  const { expression, descending } = orderBy[0]!
  if (descending || orderBy.length > 1) {
    throw tokens.error('a percentile is of one value, in rising order', expression.start)
  }
  return { ...inside, args: [expression, ...inside.args] }
}

function parseNullTreatment(tokens: Tokens): true | undefined {
  tokens.accept('RESPECT', 'NULLS')
  return tokens.accept('IGNORE', 'NULLS') || undefined
}

function parseFilterClause(tokens: Tokens): Expression | undefined {
  if (!tokens.accept('FILTER', '(')) return undefined
  tokens.expect('WHERE')
  const condition = parseFrom(tokens)
  tokens.expect(')')
  return condition
}

function parseOver(tokens: Tokens): Over | undefined {
  if (!tokens.accept('OVER')) return undefined
  return tokens.at('(') ? parseWindow(tokens) : { name: tokens.name('"(" after OVER'), partitionBy: [], orderBy: [] }
}

/** `(PARTITION BY … ORDER BY … frame)`. */
export function parseWindow(tokens: Tokens): Over {
  tokens.expect('(')
  const partitionBy = tokens.accept('PARTITION', 'BY') ? tokens.list(() => parseFrom(tokens)) : []
  const orderBy = tokens.accept('ORDER', 'BY') ? parseSortKeys(tokens) : []
  const frame = tokens.at('ROWS') || tokens.at('RANGE') ? parseFrame(tokens) : undefined
  tokens.expect(')')
  return { partitionBy, orderBy, frame }
}

/** What follows ORDER BY. */
export function parseSortKeys(tokens: Tokens): SortKey[] {
  return tokens.list(() => ({
    expression: parseFrom(tokens),
    descending: !tokens.accept('ASC') && tokens.accept('DESC'),
  }))
}

const NO_FUTURE = 'a frame on a stream cannot reach later rows; end it at CURRENT ROW'

function parseFrame(tokens: Tokens): Frame {
  const unit = tokens.next().key === 'ROWS' ? 'rows' : 'range'
  const hasEnd = tokens.accept('BETWEEN')
  const preceding = parseFrameBound(tokens, unit)
  if (!hasEnd) return { unit, preceding }
  tokens.expect('AND')
  const { start } = tokens.peek()
  const endsBefore = parseFrameBound(tokens, unit)
  if (endsBefore > preceding || endsBefore === Number.POSITIVE_INFINITY) {
    throw tokens.error('a frame cannot end before it starts', start)
  }
  return endsBefore === 0 ? { unit, preceding } : { unit, preceding, endsBefore }
}

function parseFrameBound(tokens: Tokens, unit: Frame['unit']): number {
  if (tokens.accept('CURRENT', 'ROW')) return 0
  const size = tokens.accept('UNBOUNDED') ? Number.POSITIVE_INFINITY : parseFrameSize(tokens, unit)
  if (tokens.at('FOLLOWING')) throw tokens.error(NO_FUTURE)
  tokens.expect('PRECEDING')
  return size
}

function parseFrameSize(tokens: Tokens, unit: Frame['unit']): number {
  const size = parseFrom(tokens, Precedence.sign)
  if (unit === 'range' && size.kind === 'duration' && size.ms >= 0) return size.ms
  if (unit === 'rows' && size.kind === 'literal' && Number.isInteger(size.value) && Number(size.value) >= 0) {
    return Number(size.value)
  }
  const wanted = unit === 'rows' ? 'ROWS takes a whole number' : 'RANGE takes a duration, such as 10 MINUTES'
  throw tokens.error(wanted, size.start)
}

function parseCast(tokens: Tokens, start: number): Expression {
  const operand = parseFrom(tokens)
  tokens.expect('AS')
  const cast = parseCastType(tokens, operand, start)
  tokens.expect(')')
  return { ...cast, end: tokens.previousEnd }
}

/** The type after `AS` or `::`. */
export function parseCastType(tokens: Tokens, operand: Expression, start: number): Expression {
  const token = tokens.peek()
  const type = (Object.keys(TYPE_NAMES) as CastType[]).find((each) => TYPE_NAMES[each].includes(token.key))
  if (type === undefined) {
    const hint = didYouMean(token.text, Object.values(TYPE_NAMES).flat())
    throw tokens.error(`expected DOUBLE, BIGINT, VARCHAR, BOOLEAN, TIMESTAMP or DATE${hint}`)
  }
  tokens.next()
  tokens.accept('PRECISION')
  let scale: Expression | undefined
  if (tokens.accept('(')) {
    scale = tokens.list(() => parseFrom(tokens))[1]
    tokens.expect(')')
  }
  tokens.accept('WITH', 'TIME', 'ZONE')
  const cast: Expression = { kind: 'cast', operand, type, start, end: tokens.previousEnd }
  return scale ? { kind: 'call', name: 'round', args: [cast, scale], start, end: cast.end } : cast
}

import { exactNumber } from '../protocol/json.js'
import { UNIT_MS } from '../protocol/time.js'
import type { Case, DurationUnit, EnvelopeName, Expression, Step } from './ast.js'
import { parseCall, parseCastType } from './call-syntax.js'
import { CLAUSE_WORDS, OPERATOR_WORDS } from './keywords.js'
import type { Token } from './lexer.js'
import { parseFrom } from './parser.js'
import { didYouMean } from './source.js'
import type { Tokens } from './tokens.js'
import { toNumber, toNumeric } from './values.js'

const ENVELOPE_FIELDS = ['$type', '$subject', '$source', '$id', '$time', '$query']
const UNITS = new Map<string, DurationUnit>(
  (Object.keys(UNIT_MS) as DurationUnit[]).flatMap((unit) => [
    [unit.toUpperCase(), unit],
    [`${unit.toUpperCase()}S`, unit],
  ]),
)
const UNIT_NAMES = 'MILLISECONDS, SECONDS, MINUTES, HOURS or DAYS'
const OTHER_UNIT = /^(?:(?:MICROSECOND|NANOSECOND|WEEK|MONTH|YEAR|SEC)S?|MINS)$/

/** A value with no operator around it: a literal, a path, a call, CASE or a parenthesis, and any steps after it. */
export function parseOperand(tokens: Tokens): Expression {
  const { start } = tokens.peek()
  let operand = parseAtom(tokens)
  for (;;) {
    if (tokens.accept('::')) operand = parseCastType(tokens, operand, start)
    else if (tokens.at('.') && !tokens.at('*', 1)) operand = parseFieldStep(tokens, operand, start)
    else if (tokens.at('[')) operand = parseIndexStep(tokens, operand, start)
    else return operand
  }
}

function parseAtom(tokens: Tokens): Expression {
  const token = tokens.peek()
  const { kind, text, start, end } = token
  if (kind === 'word') return parseWord(tokens, token)
  if (kind === 'number') return parseNumber(tokens)
  if (kind === 'quoted') return parseName(tokens)
  if (kind === 'dollar') return parseDollar(tokens, start)
  if (tokens.at('[')) return parseArray(tokens, start)
  if (kind !== 'string' && !tokens.at('(')) throw missingValue(tokens)
  tokens.next()
  if (kind === 'string') return { kind: 'literal', value: text, start, end }
  const inner = parseFrom(tokens)
  tokens.expect(')')
  return inner
}

const NO_SUBQUERY =
  'a subquery cannot be a value; in a query, make it a table (CREATE TABLE, or a subquery with GROUP BY) and JOIN it'

function missingValue(tokens: Tokens): Error {
  if (tokens.position > 0 && tokens.at('(', -1) && tokens.at('SELECT')) return tokens.error(NO_SUBQUERY)
  if (tokens.position === 0) return tokens.expected('a value')
  return tokens.error(`expected a value after ${tokens.quote(tokens.peek(-1))}`)
}

/** Whether a token can only be the start of a value, which makes the word before it a keyword and not a field. */
export function startsValue({ kind, key }: Token): boolean {
  if (kind === 'word') return !OPERATOR_WORDS.has(key) && !CLAUSE_WORDS.has(key)
  return kind === 'symbol' ? key === '(' : kind !== 'end'
}

function parseWord(tokens: Tokens, { key, start, end }: Token): Expression {
  const following = tokens.peek(1)
  switch (key) {
    case 'NULL':
    case 'TRUE':
    case 'FALSE':
      tokens.next()
      return { kind: 'literal', value: key === 'NULL' ? null : key === 'TRUE', start, end }
    case 'AND':
    case 'OR':
      throw missingValue(tokens)
    case 'CASE':
      if (startsValue(following) || ['WHEN', '-', 'NOT'].includes(following.key)) return parseCase(tokens)
      break
    case 'INTERVAL':
      if (following.kind === 'string' || following.kind === 'number') return parseInterval(tokens)
      break
    case 'TIMESTAMP':
    case 'DATE':
      if (following.kind !== 'string') break
      tokens.position += 2
      return { kind: 'timestamp', text: following.text, start, end: following.end }
    case 'ARRAY':
      // In lower case it is more likely a field: array[0].
      if (following.key !== '[' || (tokens.peek().text !== key && tokens.at(']', 3))) break
      tokens.next()
      return parseArray(tokens, start)
    case 'RUNNING':
    case 'FINAL':
      if (following.kind !== 'word' || !startsValue(following) || !tokens.at('(', 2)) break
      tokens.next()
      return parseCall(tokens, start, key === 'FINAL' ? 'final' : 'running')
  }
  if (CLAUSE_WORDS.has(key) && startsValue(following) && key !== 'END') throw missingValue(tokens)
  if (key === 'SELECT' && following.key === '*' && tokens.at('FROM', 2)) throw missingValue(tokens)
  return following.key === '(' ? parseCall(tokens, start) : parseName(tokens)
}

function parseName(tokens: Tokens): Expression {
  const { text, start, end } = tokens.next()
  if (tokens.parameters.includes(text)) return { kind: 'variable', name: text, steps: [], start, end }
  return { kind: 'path', steps: [text], start, end }
}

function parseDollar(tokens: Tokens, start: number, qualifier?: string): Expression {
  const token = tokens.next()
  const { end } = token
  const name = token.text.toLowerCase()
  if (name === '$data') {
    return qualifier === undefined
      ? { kind: 'path', steps: [], dataAt: 0, start, end }
      : { kind: 'path', steps: [qualifier], dataAt: 1, start, end }
  }
  if (name === '$query' && tokens.source.label !== 'Filter') {
    throw tokens.error('$query is for filters; in a query, use $type', token.start)
  }
  if (ENVELOPE_FIELDS.includes(name))
    return { kind: 'envelope', name: name.slice(1) as EnvelopeName, qualifier, start, end }
  const known = [...ENVELOPE_FIELDS, '$data']
  const hint =
    didYouMean(name, known) || `; it has ${known.join(', ')}. A field of the data with this name goes in double quotes`
  throw tokens.error(`the envelope has no ${tokens.quote(token)}${hint}`, token.start)
}

function parseFieldStep(tokens: Tokens, operand: Expression, start: number): Expression {
  tokens.next()
  const token = tokens.peek()
  if (
    token.kind === 'dollar' &&
    operand.kind === 'path' &&
    operand.steps.length === 1 &&
    operand.dataAt === undefined
  ) {
    return parseDollar(tokens, start, String(operand.steps[0]))
  }
  const value = tokens.name('a field name after "."')
  return withStep(tokens, operand, { kind: 'literal', value, start: token.start, end: token.end }, start)
}

function parseIndexStep(tokens: Tokens, operand: Expression, start: number): Expression {
  tokens.next()
  if (tokens.at('*')) throw tokens.error('to test every element, write any_match(array, x -> …) or all_match')
  const index = parseFrom(tokens)
  tokens.expect(']')
  return withStep(tokens, operand, index, start)
}

function withStep(tokens: Tokens, operand: Expression, index: Expression, start: number): Expression {
  const end = tokens.previousEnd
  const step = index.kind === 'literal' ? index.value : null
  if (typeof step === 'number' && !(Number.isInteger(step) && step >= 0)) {
    throw tokens.error('a position in an array is a whole number, counted from 0', index.start)
  }
  if (
    (operand.kind === 'path' || operand.kind === 'variable') &&
    (typeof step === 'string' || typeof step === 'number')
  ) {
    // The operand is this parser's own and is dropped here, so its steps can grow in place.
    ;(operand.steps as Step[]).push(step)
    return { ...operand, start, end }
  }
  return { kind: 'subscript', operand, index, start, end }
}

function parseNumber(tokens: Tokens): Expression {
  const { text, start, end } = tokens.next()
  const value = toNumeric(exactNumber(text))!
  if (value === Number.POSITIVE_INFINITY) throw tokens.error('this number is too large', start)
  const following = tokens.peek()
  if (following.kind === 'word') {
    if (UNITS.has(following.key) || OTHER_UNIT.test(following.key)) return parseUnit(tokens, Number(value), start)
    if (following.start === end && startsValue(following)) {
      throw tokens.error(
        'a number runs into a word here; write text in single quotes, or a duration as 5 MINUTES',
        start,
      )
    }
  }
  return { kind: 'literal', value, start, end }
}

function parseInterval(tokens: Tokens): Expression {
  const { start } = tokens.next()
  const token = tokens.next()
  // Both INTERVAL '5' MINUTE and INTERVAL '5 minutes' are in common use.
  const [spelling, unitName, ...rest] = token.text.trim().split(/\s+/)
  const count = toNumber(spelling)
  const unit = UNITS.get(unitName?.toUpperCase() ?? '')
  if (count === null || rest.length > 0 || (unitName && !unit)) {
    throw tokens.error(`write a duration as INTERVAL '5' MINUTE, in ${UNIT_NAMES}`, token.start)
  }
  return unit ? durationOf(tokens, count, unit, start) : parseUnit(tokens, count, start)
}

function parseUnit(tokens: Tokens, count: number, start: number): Expression {
  const unit = UNITS.get(tokens.peek().key)
  if (unit === undefined) throw tokens.expected(UNIT_NAMES)
  tokens.next()
  return durationOf(tokens, count, unit, start)
}

function durationOf(tokens: Tokens, count: number, unit: DurationUnit, start: number): Expression {
  // Rounded to the nanosecond, so that 1.1 SECONDS is 1100 and not 1100.0000000000002.
  const ms = Number((count * UNIT_MS[unit]).toFixed(6))
  if (Math.abs(ms) > Number.MAX_SAFE_INTEGER) throw tokens.error('this duration is too long', start)
  return { kind: 'duration', ms, unit, start, end: tokens.previousEnd }
}

function parseArray(tokens: Tokens, start: number): Expression {
  tokens.next()
  const args = tokens.at(']') ? [] : tokens.list(() => parseFrom(tokens))
  tokens.expect(']')
  return { kind: 'call', name: 'array', args, start, end: tokens.previousEnd }
}

function parseCase(tokens: Tokens): Case {
  const { start } = tokens.next()
  const operand = tokens.at('WHEN') ? undefined : parseFrom(tokens)
  const branches = []
  do {
    tokens.expect('WHEN')
    const when = parseFrom(tokens)
    tokens.expect('THEN')
    branches.push({ when, result: parseFrom(tokens) })
  } while (tokens.at('WHEN'))
  const otherwise = tokens.accept('ELSE') ? parseFrom(tokens) : undefined
  tokens.expect('END')
  return { kind: 'case', operand, branches, otherwise, start, end: tokens.previousEnd }
}

import type { ArithmeticOperator, CompareOperator, Expression } from './ast.js'
import { parseOperand } from './operand-syntax.js'
import { MAX_DEPTH, TOO_DEEP, type Tokens } from './tokens.js'
import { childrenOf } from './tree.js'

/** How tightly each operator binds. */
export const Precedence = { or: 1, and: 2, not: 3, predicate: 4, concat: 5, sum: 6, product: 7, sign: 8 } as const

const PREDICATE_WORDS = ['IN', 'LIKE', 'ILIKE', 'BETWEEN']
const COMPARISONS = ['=', '<>', '!=', '<', '<=', '>', '>=']
const INFIX = new Map<string, number>([
  ['OR', Precedence.or],
  ['AND', Precedence.and],
  ...[...COMPARISONS, ...PREDICATE_WORDS, 'IS'].map((key) => [key, Precedence.predicate] as const),
  ['||', Precedence.concat],
  ['+', Precedence.sum],
  ['-', Precedence.sum],
  ['*', Precedence.product],
  ['/', Precedence.product],
  ['%', Precedence.product],
])

/** Reads one expression, and stops at the first token that cannot continue it. */
export function parseExpression(tokens: Tokens): Expression {
  const from = tokens.position
  const expression = parseFrom(tokens, Precedence.or)
  // A chain such as a + b + c … is parsed by a loop, yet makes a tree as deep as it is long.
  if (tokens.position - from > MAX_DEPTH) checkDepth(tokens, expression, 1)
  return expression
}

function checkDepth(tokens: Tokens, node: Expression, depth: number): void {
  if (depth > MAX_DEPTH) throw tokens.error(TOO_DEEP, node.start)
  for (const child of childrenOf(node)) checkDepth(tokens, child, depth + 1)
}

/** Precedence climbing: takes only the operators that bind at least as tightly as `lowest`. */
export function parseFrom(tokens: Tokens, lowest: number = Precedence.or): Expression {
  return tokens.nested(() => {
    const { start } = tokens.peek()
    let left = parsePrefixed(tokens)
    for (let level = infixLevel(tokens); level >= lowest; level = infixLevel(tokens)) {
      left = parseInfix(tokens, left, start, level)
    }
    return left
  })
}

function infixLevel(tokens: Tokens): number {
  const { key } = tokens.peek()
  if (key === 'NOT') return PREDICATE_WORDS.includes(tokens.peek(1).key) ? Precedence.predicate : 0
  return INFIX.get(key) ?? 0
}

function parsePrefixed(tokens: Tokens): Expression {
  const { key, start } = tokens.peek()
  if (key !== 'NOT' && key !== '-' && key !== '+') return parseOperand(tokens)
  tokens.next()
  const operand = parseFrom(tokens, key === 'NOT' ? Precedence.not : Precedence.sign)
  const end = tokens.previousEnd
  if (key === 'NOT') return { kind: 'not', operand, start, end }
  if (key === '+') return operand
  if (operand.kind === 'literal' && (typeof operand.value === 'number' || typeof operand.value === 'bigint')) {
    return { kind: 'literal', value: operand.value === 0 ? 0 : -operand.value, start, end }
  }
  return { kind: 'negate', operand, start, end }
}

function parseInfix(tokens: Tokens, left: Expression, start: number, level: number): Expression {
  if (level === Precedence.predicate) return parsePredicate(tokens, left, start)
  if (level <= Precedence.and) return parseLogic(tokens, left, start, level)
  if (level === Precedence.concat) return parseConcat(tokens, left, start)
  const operator = tokens.next().key as ArithmeticOperator
  const right = parseFrom(tokens, level + 1)
  return { kind: 'arithmetic', operator, left, right, start, end: tokens.previousEnd }
}

function parseLogic(tokens: Tokens, first: Expression, start: number, level: number): Expression {
  const { key } = tokens.peek()
  const kind = key === 'AND' ? 'and' : 'or'
  const operands: Expression[] = []
  for (let operand = first; ; operand = parseFrom(tokens, level + 1)) {
    if (operand.kind === kind) for (const inner of operand.operands) operands.push(inner)
    else operands.push(operand)
    if (!tokens.accept(key)) return { kind, operands, start, end: tokens.previousEnd }
  }
}

const CONDITION_KINDS: readonly Expression['kind'][] = ['compare', 'between', 'in', 'like', 'is', 'not', 'and', 'or']
const USE_OR = 'in SQL, || joins text; write OR to join conditions'

function parseConcat(tokens: Tokens, first: Expression, start: number): Expression {
  const bars = tokens.peek().start
  const args = [first]
  while (tokens.accept('||')) args.push(parseFrom(tokens, Precedence.sum))
  if (args.some((arg) => CONDITION_KINDS.includes(arg.kind))) throw tokens.error(USE_OR, bars)
  return { kind: 'call', name: 'concat', args, start, end: tokens.previousEnd }
}

function parsePredicate(tokens: Tokens, left: Expression, start: number): Expression {
  const isTest = tokens.accept('IS')
  const negated = tokens.accept('NOT')
  const predicate = isTest ? parseIs(tokens, left, start) : parseComparison(tokens, left, start)
  return negated ? { kind: 'not', operand: predicate, start, end: predicate.end } : predicate
}

function parseSide(tokens: Tokens): Expression {
  return parseFrom(tokens, Precedence.concat)
}

function parseIs(tokens: Tokens, operand: Expression, start: number): Expression {
  if (tokens.accept('DISTINCT')) {
    tokens.expect('FROM')
    return { kind: 'distinct', left: operand, right: parseSide(tokens), start, end: tokens.previousEnd }
  }
  const { key } = tokens.peek()
  if (!['NULL', 'UNKNOWN', 'TRUE', 'FALSE'].includes(key)) {
    throw tokens.expected('NULL, TRUE, FALSE or DISTINCT FROM after IS (to compare values, write =)')
  }
  const value = key === 'TRUE' || key === 'FALSE' ? key === 'TRUE' : null
  return { kind: 'is', operand, value, start, end: tokens.next().end }
}

function parseComparison(tokens: Tokens, operand: Expression, start: number): Expression {
  const { key } = tokens.next()
  if (key === 'IN') return parseIn(tokens, operand, start)
  const right = parseSide(tokens)
  if (key === 'BETWEEN') {
    tokens.expect('AND')
    return { kind: 'between', operand, low: right, high: parseSide(tokens), start, end: tokens.previousEnd }
  }
  refuseChain(tokens, right)
  if (key === 'LIKE' || key === 'ILIKE') {
    const like = { kind: 'like', operand, pattern: right, ignoreCase: key === 'ILIKE' } as const
    return { ...like, escape: parseEscape(tokens), start, end: tokens.previousEnd }
  }
  const operator = key === '!=' ? '<>' : (key as CompareOperator)
  return { kind: 'compare', operator, left: operand, right, start, end: tokens.previousEnd }
}

/** `1 < x < 5` and `a = 1 || b = 2` mean nothing that their writer could want. */
function refuseChain(tokens: Tokens, right: Expression): void {
  if (infixLevel(tokens) !== Precedence.predicate || tokens.at('IS')) return
  const bars = right.kind === 'call' ? tokens.source.text.indexOf('||', right.args[0]?.end ?? right.end) : -1
  if (bars >= 0 && bars < right.end) throw tokens.error(USE_OR, bars)
  throw tokens.error('comparisons do not chain; join them with AND, or use BETWEEN')
}

function parseIn(tokens: Tokens, operand: Expression, start: number): Expression {
  if (!tokens.accept('(')) return { kind: 'inArray', operand, array: parseSide(tokens), start, end: tokens.previousEnd }
  const list = tokens.list(() => parseFrom(tokens))
  tokens.expect(')')
  return { kind: 'in', operand, list, start, end: tokens.previousEnd }
}

function parseEscape(tokens: Tokens): string | undefined {
  if (!tokens.accept('ESCAPE')) return undefined
  const { kind, text } = tokens.peek()
  if (kind !== 'string' || [...text].length !== 1) throw tokens.expected('one character in single quotes after ESCAPE')
  return tokens.next().text
}

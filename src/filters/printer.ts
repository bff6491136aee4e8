import { UNIT_MS } from '../protocol/time.js'
import type { Call, Case, Duration, Expression, Frame, LiteralValue, Over, Path, SortKey, Step } from './ast.js'
import { isKeyword } from './keywords.js'
import { Precedence } from './parser.js'

const OPERAND = Precedence.sign + 1
const PLAIN_NAME = /^[A-Za-z_]\w*$/

/** Canonical text: spacing, case, comments and needless parentheses are gone, and it parses back to the same tree. */
export function printExpression(node: Expression): string {
  switch (node.kind) {
    case 'literal':
      return printLiteral(node.value)
    case 'path':
      return printPath(node)
    case 'envelope':
      return `${printQualifier(node.qualifier)}$${node.name}`
    case 'variable':
      return printName(node.name) + printSteps(node.steps)
    case 'subscript':
      return `${printAbove(node.operand, OPERAND)}[${printExpression(node.index)}]`
    case 'duration':
      return printDuration(node)
    case 'timestamp':
      return `TIMESTAMP ${printLiteral(node.text)}`
    case 'and':
    case 'or':
      return node.operands.map((each) => printAbove(each, levelOf(node) + 1)).join(` ${node.kind.toUpperCase()} `)
    case 'not':
      return printPredicate(node.operand, 'NOT ') ?? `NOT ${printAbove(node.operand, Precedence.not)}`
    case 'compare':
      return `${printSide(node.left)} ${node.operator} ${printSide(node.right)}`
    case 'arithmetic':
      return `${printAbove(node.left, levelOf(node))} ${node.operator} ${printAbove(node.right, levelOf(node) + 1)}`
    case 'negate':
      return `-${printAbove(node.operand, OPERAND)}`
    case 'case':
      return printCase(node)
    case 'cast':
      return `CAST(${printExpression(node.operand)} AS ${node.type.toUpperCase()})`
    case 'call':
      return printCall(node)
    case 'star':
      return `${printQualifier(node.qualifier)}*`
    case 'lambda':
      return `${printName(node.parameter)} -> ${printExpression(node.body)}`
    default:
      return printPredicate(node, '')!
  }
}

/** The predicates that carry their own NOT. */
function printPredicate(node: Expression, not: '' | 'NOT '): string | undefined {
  switch (node.kind) {
    case 'between':
      return `${printSide(node.operand)} ${not}BETWEEN ${printSide(node.low)} AND ${printSide(node.high)}`
    case 'in':
      return `${printSide(node.operand)} ${not}IN (${printList(node.list)})`
    case 'inArray': {
      // A parenthesis straight after IN would start a list; a plus sign changes nothing but that.
      const array = printSide(node.array)
      return `${printSide(node.operand)} ${not}IN ${array.startsWith('(') ? '+' : ''}${array}`
    }
    case 'like': {
      const escaping = node.escape === undefined ? '' : ` ESCAPE ${printLiteral(node.escape)}`
      return `${printSide(node.operand)} ${not}${node.ignoreCase ? 'ILIKE' : 'LIKE'} ${printSide(node.pattern)}${escaping}`
    }
    case 'is':
      return `${printSide(node.operand)} IS ${not}${printLiteral(node.value)}`
    case 'distinct':
      return `${printSide(node.left)} IS ${not}DISTINCT FROM ${printSide(node.right)}`
    default:
      return undefined
  }
}

function levelOf(node: Expression): number {
  switch (node.kind) {
    case 'or':
    case 'and':
    case 'not':
      return Precedence[node.kind]
    case 'compare':
    case 'between':
    case 'in':
    case 'inArray':
    case 'like':
    case 'is':
    case 'distinct':
      return Precedence.predicate
    case 'arithmetic':
      return node.operator === '+' || node.operator === '-' ? Precedence.sum : Precedence.product
    case 'negate':
      return Precedence.sign
    case 'literal':
      return typeof node.value !== 'string' && Number(node.value) < 0 ? Precedence.sign : OPERAND
    default:
      return OPERAND
  }
}

function printAbove(node: Expression, lowest: number): string {
  return levelOf(node) < lowest ? `(${printExpression(node)})` : printExpression(node)
}

function printSide(node: Expression): string {
  return printAbove(node, Precedence.concat)
}

function printList(nodes: readonly Expression[]): string {
  return nodes.map(printExpression).join(', ')
}

export function printLiteral(value: LiteralValue): string {
  if (typeof value === 'string') return `'${value.replaceAll("'", "''")}'`
  return value === null || typeof value === 'boolean' ? String(value).toUpperCase() : String(value)
}

function printName(name: string): string {
  return PLAIN_NAME.test(name) && !isKeyword(name.toUpperCase()) ? name : `"${name.replaceAll('"', '""')}"`
}

function printQualifier(qualifier: string | undefined): string {
  return qualifier === undefined ? '' : `${printName(qualifier)}.`
}

function printSteps(steps: readonly Step[]): string {
  return steps.map((step) => (typeof step === 'number' ? `[${step}]` : `.${printName(step)}`)).join('')
}

export function printPath({ steps, dataAt }: Pick<Path, 'steps' | 'dataAt'>): string {
  const [first] = steps
  if (dataAt === 0 || typeof first !== 'string') return `$data${printSteps(steps)}`
  return `${printName(first)}${dataAt === 1 ? '.$data' : ''}${printSteps(steps.slice(1))}`
}

function printDuration({ ms, unit }: Pick<Duration, 'ms' | 'unit'>): string {
  return `INTERVAL '${ms / UNIT_MS[unit]}' ${unit.toUpperCase()}`
}

function printCase({ operand, branches, otherwise }: Case): string {
  const words = ['CASE']
  if (operand) words.push(printAbove(operand, OPERAND))
  for (const { when, result } of branches) words.push('WHEN', printExpression(when), 'THEN', printExpression(result))
  if (otherwise) words.push('ELSE', printExpression(otherwise))
  return `${words.join(' ')} END`
}

function printCall(call: Call): string {
  const order = call.orderBy ? ` ${printOrder(call.orderBy)}` : ''
  return [
    call.semantics?.toUpperCase(),
    `${call.name}(${call.distinct ? 'DISTINCT ' : ''}${printList(call.args)}${order})`,
    call.ignoreNulls && 'IGNORE NULLS',
    call.filter && `FILTER (WHERE ${printExpression(call.filter)})`,
    call.over && `OVER ${printOver(call.over)}`,
  ]
    .filter(Boolean)
    .join(' ')
}

function printOrder(keys: readonly SortKey[]): string {
  return `ORDER BY ${keys.map((key) => printExpression(key.expression) + (key.descending ? ' DESC' : '')).join(', ')}`
}

function printOver({ name, partitionBy, orderBy, frame }: Over): string {
  if (name !== undefined) return printName(name)
  const clauses = [
    partitionBy.length > 0 && `PARTITION BY ${printList(partitionBy)}`,
    orderBy.length > 0 && printOrder(orderBy),
    frame && printFrame(frame),
  ]
  return `(${clauses.filter(Boolean).join(' ')})`
}

function printFrame({ unit, preceding, endsBefore }: Frame): string {
  const bound = (size: number) => `${printFrameSize(unit, size)} PRECEDING`
  return `${unit.toUpperCase()} ${endsBefore ? `BETWEEN ${bound(preceding)} AND ${bound(endsBefore)}` : bound(preceding)}`
}

function printFrameSize(unit: Frame['unit'], preceding: number): string {
  if (preceding === Number.POSITIVE_INFINITY) return 'UNBOUNDED'
  return unit === 'rows' ? String(preceding) : printDuration({ ms: preceding, unit: 'millisecond' })
}

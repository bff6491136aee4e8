import type { Expression, Over } from '../../filters/ast.js'
import { parseSortKeys, parseWindow } from '../../filters/call-syntax.js'
import { parseExpression } from '../../filters/parser.js'
import type { Tokens } from '../../filters/tokens.js'
import { mapChildren } from '../../filters/tree.js'
import type { Query, Select, SelectItem } from './ast.js'
import { parseFrom } from './from.js'
import { parseAlias } from './names.js'

export function parseQuery(tokens: Tokens): Query {
  return tokens.nested(() => {
    const { start } = tokens.peek()
    const named = tokens.accept('WITH') ? tokens.list(() => parseNamedQuery(tokens)) : []
    const selects = [parseUnionMember(tokens)]
    while (tokens.accept('UNION', 'ALL')) selects.push(parseUnionMember(tokens))
    if (tokens.at('UNION')) throw tokens.error('UNION would have to remember every row; write UNION ALL')
    if (tokens.at('EXCEPT') || tokens.at('INTERSECT')) {
      throw tokens.error('this would have to remember every row; make one side a table, and JOIN it')
    }
    return { start, with: named, selects }
  })
}

function parseNamedQuery(tokens: Tokens): Query['with'][number] {
  const name = { start: tokens.peek().start, text: tokens.name('a name') }
  tokens.expect('AS')
  tokens.expect('(')
  const query = parseQuery(tokens)
  tokens.expect(')')
  return { name, query }
}

function parseUnionMember(tokens: Tokens): Select {
  const { start } = tokens.peek()
  if (!tokens.accept('(')) return parseSelect(tokens)
  const from = { kind: 'subquery', start, query: parseQuery(tokens) } as const
  tokens.expect(')')
  return { start, distinct: false, items: [{ kind: 'star', start }], from, groupBy: [], orderBy: [] }
}

function parseSelect(tokens: Tokens): Select {
  const { start } = tokens.peek()
  tokens.expect('SELECT')
  const distinct = tokens.accept('DISTINCT')
  if (tokens.at('TOP') && tokens.peek(1).kind === 'number') throw tokens.error('write ORDER BY … LIMIT n, at the end')
  const written = tokens.list(() => parseItem(tokens))
  if (tokens.at('EXCEPT') || tokens.at('EXCLUDE')) throw tokens.error('to leave columns out, list those to keep')
  if (!tokens.accept('FROM')) throw tokens.expected('"," or FROM')
  const from = parseFrom(tokens)
  const where = tokens.accept('WHERE') ? parseExpression(tokens) : undefined
  const groupBy = tokens.accept('GROUP', 'BY') ? tokens.list(() => parseExpression(tokens)) : []
  const having = tokens.accept('HAVING') ? parseExpression(tokens) : undefined
  const writeOut = parseNamedWindows(tokens)
  const qualify = tokens.accept('QUALIFY') ? writeOut(parseExpression(tokens)) : undefined
  const orderBy = tokens.accept('ORDER', 'BY') ? parseSortKeys(tokens) : []
  const limit = parseLimit(tokens)
  const items = written.map((item) =>
    item.kind === 'star' ? item : { ...item, expression: writeOut(item.expression) },
  )
  return {
    ...{ start, distinct, items, from, where, having, qualify, limit },
    groupBy: groupBy.map((expression) => byPosition(expression, items, tokens)),
    orderBy: orderBy.map((key) => ({ ...key, expression: byPosition(key.expression, items, tokens) })),
    ...parseEmit(tokens),
  }
}

function parseItem(tokens: Tokens): SelectItem {
  const { start } = tokens.peek()
  if (tokens.accept('*')) return { kind: 'star', start }
  if (tokens.at('.', 1) && tokens.at('*', 2)) {
    const of = tokens.name('an alias')
    tokens.expect('.', '*')
    return { kind: 'star', start, of }
  }
  if (tokens.at('FROM') && !['FROM', ',', 'AS'].some((key) => tokens.at(key, 1))) throw tokens.expected('a column')
  const expression = parseExpression(tokens)
  const text = tokens.source.text.slice(start, tokens.previousEnd)
  return { kind: 'column', start, expression, name: parseAlias(tokens) ?? ownName(expression) ?? text }
}

/** The name that a column takes from its expression, if that has one. */
export function ownName(expression: Expression): string | undefined {
  if (expression.kind === 'envelope') return `$${expression.name}`
  if (expression.kind !== 'path' || expression.dataAt === expression.steps.length) return undefined
  const last = expression.steps.at(-1)
  return typeof last === 'string' ? last : undefined
}

/** `GROUP BY 1` means the first column. */
function byPosition(expression: Expression, items: readonly SelectItem[], tokens: Tokens): Expression {
  if (expression.kind !== 'literal' || typeof expression.value !== 'number') return expression
  const item = items[expression.value - 1]
  if (item?.kind === 'column') return item.expression
  throw tokens.error(`SELECT has no column number ${expression.value}`, expression.start)
}

/** Reads `WINDOW w AS (…), …`, and returns what writes those windows out in an expression's `OVER w`. */
function parseNamedWindows(tokens: Tokens): (expression: Expression) => Expression {
  const parseOne = (): [string, Over] => {
    const name = tokens.name('a name')
    tokens.expect('AS')
    return [name, parseWindow(tokens)]
  }
  const windows = new Map(tokens.accept('WINDOW') ? tokens.list(parseOne) : [])
  return function writeOut(expression): Expression {
    const node = mapChildren(expression, writeOut)
    if (node.kind !== 'call' || node.over?.name === undefined) return node
    const over = windows.get(node.over.name)
    if (!over) throw tokens.error(`no WINDOW clause defines "${node.over.name}"`, node.start)
    return { ...node, over: { ...over, frame: node.over.frame ?? over.frame } }
  }
}

/** `LIMIT n`, or in the standard's words, `FETCH FIRST n ROWS ONLY`. */
function parseLimit(tokens: Tokens): number | undefined {
  let limit = tokens.accept('LIMIT') ? parseCount(tokens) : undefined
  if (limit === undefined && (tokens.accept('FETCH', 'FIRST') || tokens.accept('FETCH', 'NEXT'))) {
    limit = tokens.peek().kind === 'number' ? parseCount(tokens) : 1
    if (!tokens.accept('ROW')) tokens.expect('ROWS')
    if (tokens.at('WITH')) throw tokens.error(`to keep ties, write QUALIFY rank() OVER (…) <= ${limit}`)
    tokens.expect('ONLY')
  }
  if (tokens.at('OFFSET')) throw tokens.error('there is no OFFSET; write QUALIFY row_number() OVER (…) > n')
  return limit
}

function parseCount(tokens: Tokens): number {
  const { kind, text } = tokens.peek()
  if (kind !== 'number' || !Number.isSafeInteger(Number(text))) throw tokens.expected('a whole number')
  tokens.next()
  return Number(text)
}

function parseEmit(tokens: Tokens): Pick<Select, 'emitUpdates' | 'emitEmpty'> {
  let emit = {}
  for (let { start } = tokens.peek(); tokens.accept('EMIT'); { start } = tokens.peek()) {
    if (tokens.accept('UPDATES')) emit = { ...emit, emitUpdates: { start, everyMs: durationAfter('EVERY', tokens) } }
    else if (tokens.accept('EMPTY', 'WINDOWS')) {
      emit = { ...emit, emitEmpty: { start, forMs: durationAfter('FOR', tokens) } }
    } else throw tokens.expected('UPDATES or EMPTY WINDOWS')
  }
  return emit
}

function durationAfter(keyword: string, tokens: Tokens): number | undefined {
  if (!tokens.accept(keyword)) return undefined
  const duration = parseExpression(tokens)
  if (duration.kind === 'duration' && duration.ms > 0) return duration.ms
  throw tokens.error('expected a duration above zero, such as 5 SECONDS', duration.start)
}

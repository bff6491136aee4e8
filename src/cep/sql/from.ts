import { parseExpression } from '../../filters/parser.js'
import type { Tokens } from '../../filters/tokens.js'
import { parseAlertClause } from '../alerts/clause.js'
import { parseMatchClause } from '../patterns/clause.js'
import type { From, FunctionFrom, JoinFrom, UnnestFrom } from './ast.js'
import { parseAlias, parseTypeName } from './names.js'
import { parseQuery } from './select.js'
import { parseUsing } from './using.js'

const FUNCTIONS = ['TUMBLE', 'HOP', 'SESSION', 'DEDUPLICATE'] as const
const OUTER_JOINS = ['left', 'right', 'full'] as const

export function parseFrom(tokens: Tokens): From {
  return parseJoins(parseOperand(tokens), tokens)
}

function parseJoins(left: From, tokens: Tokens): From {
  const joined = parseJoin(left, tokens)
  return joined ? tokens.nested(() => parseJoins(joined, tokens)) : left
}

function parseJoin(left: From, tokens: Tokens): From | undefined {
  const { start } = tokens.peek()
  if (tokens.accept(',') || tokens.accept('CROSS', 'JOIN')) {
    if (tokens.at('UNNEST')) return parseUnnest(left, false, tokens)
    throw tokens.error('to read several types write FROM (a, b); to join them, JOIN … ON', start)
  }
  if (tokens.at('NATURAL')) throw tokens.error('events have no fixed columns; name the shared ones with USING (…)')
  const kind = parseJoinKind(tokens)
  if (!kind) return undefined
  if (tokens.at('UNNEST') && tokens.at('(', 1)) {
    if (kind.asOf || kind.type === 'right' || kind.type === 'full') {
      throw tokens.error('UNNEST takes CROSS JOIN or LEFT JOIN', start)
    }
    const unnest = parseUnnest(left, kind.type === 'left', tokens)
    tokens.accept('ON', 'TRUE')
    return unnest
  }
  const right = parseOperand(tokens)
  const join = { kind: 'join', start, ...kind, left, right } as const
  if (tokens.at('USING')) return { ...join, ...parseUsing(join, tokens) }
  if (!tokens.accept('ON')) throw tokens.expected('ON or USING')
  return { ...join, on: parseExpression(tokens) }
}

function parseJoinKind(tokens: Tokens): Pick<JoinFrom, 'type' | 'asOf'> | undefined {
  const before = tokens.position
  const asOfFirst = tokens.accept('ASOF')
  const outer = OUTER_JOINS.find((type) => tokens.accept(type.toUpperCase()))
  tokens.accept(outer ? 'OUTER' : 'INNER')
  const asOf = asOfFirst || tokens.accept('ASOF')
  if (tokens.position === before && !tokens.at('JOIN')) return undefined
  tokens.expect('JOIN')
  return { type: outer ?? 'inner', asOf }
}

/** `UNNEST(tags) AS tag`, or in the standard's form, `UNNEST(tags) WITH ORDINALITY AS t (tag, n)`. */
function parseUnnest(input: From, keepEmpty: boolean, tokens: Tokens): UnnestFrom {
  const { start } = tokens.peek()
  tokens.expect('UNNEST')
  tokens.expect('(')
  const array = parseExpression(tokens)
  tokens.expect(')')
  const numbered = tokens.accept('WITH', 'ORDINALITY')
  const name = parseAlias(tokens)
  if (name === undefined) throw tokens.expected('AS and a name for the element')
  const unnest = { kind: 'unnest', start, input, array, keepEmpty } as const
  if (!tokens.accept('(')) return { ...unnest, element: name, ordinal: numbered ? 'ordinality' : undefined }
  const element = tokens.name('a name for the element')
  if (numbered) tokens.expect(',')
  const ordinal = numbered ? tokens.name('a name for its number') : undefined
  tokens.expect(')')
  return { ...unnest, alias: name, element, ordinal }
}

function parseOperand(tokens: Tokens): From {
  return parseClauses({ ...parsePrimary(tokens), alias: parseAlias(tokens) }, tokens)
}

function parseClauses(input: From, tokens: Tokens): From {
  const { start } = tokens.peek()
  const more = (from: From) => tokens.nested(() => parseClauses(from, tokens))
  if (tokens.accept('MATCH_RECOGNIZE')) {
    return more({ kind: 'match', start, input, clause: parseMatchClause(tokens), alias: parseAlias(tokens) })
  }
  if (tokens.accept('ALERT')) {
    return more({ kind: 'alert', start, input, clause: parseAlertClause(tokens), alias: parseAlias(tokens) })
  }
  return input
}

function parsePrimary(tokens: Tokens): Exclude<From, JoinFrom> {
  const { start } = tokens.peek()
  const parseType = () => parseTypeName(tokens, 'an event type')
  const name = tokens.at('(', 1) ? FUNCTIONS.find((candidate) => tokens.accept(candidate)) : undefined
  if (name) return tokens.nested(() => parseFunction(name, start, tokens))
  if (tokens.at('TABLE') && tokens.at('(', 1)) throw tokens.error('write a window as TUMBLE(trades, ts, 1 MINUTE)')
  if (!tokens.accept('(')) return { kind: 'types', start, names: [parseType()] }
  const from = ['SELECT', 'WITH', '('].some((key) => tokens.at(key))
    ? ({ kind: 'subquery', start, query: parseQuery(tokens) } as const)
    : ({ kind: 'types', start, names: tokens.list(parseType) } as const)
  tokens.expect(')')
  return from
}

function parseFunction(name: FunctionFrom['name'], start: number, tokens: Tokens): FunctionFrom {
  tokens.expect('(')
  const input = parseOperand(tokens)
  const parseArgument = () => ({
    expression: parseExpression(tokens),
    rows: tokens.accept('ROWS') || tokens.accept('ROW'),
  })
  const args = tokens.accept(',') ? tokens.list(parseArgument) : []
  tokens.expect(')')
  return { kind: 'function', start, name, input, args }
}

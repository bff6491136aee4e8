import type { Expression } from '../../filters/ast.js'
import { parseExpression } from '../../filters/parser.js'
import type { Source } from '../../filters/source.js'
import { Tokens } from '../../filters/tokens.js'
import type { OptionSetting, Statement } from './ast.js'
import { parseTypeName } from './names.js'
import { parseQuery } from './select.js'

/** Reads one or more statements, separated by semicolons. */
export function parseStatements(source: Source): Statement[] {
  const tokens = new Tokens(source)
  const statements: Statement[] = []
  do {
    if (tokens.atEnd || tokens.at(';')) continue
    statements.push(parseStatement(tokens))
  } while (tokens.accept(';'))
  if (!tokens.atEnd) throw tokens.expected('the end of the statement')
  if (statements.length === 0) throw tokens.expected('SELECT, CREATE QUERY or CREATE TABLE')
  return statements
}

function parseStatement(tokens: Tokens): Statement {
  const { start } = tokens.peek()
  const head = parseHead(tokens)
  const query = parseQuery(tokens)
  return { ...head, query, start, sql: tokens.source.text.slice(start, tokens.previousEnd) }
}

function parseHead(tokens: Tokens) {
  if (!tokens.accept('CREATE')) return { kind: 'query', options: [] } as const
  // Applying a statement always replaces its earlier form.
  tokens.accept('OR', 'REPLACE')
  const isTable = tokens.accept('TABLE')
  if (!isTable && !tokens.accept('QUERY')) throw tokens.expected('QUERY or TABLE')
  const name = parseTypeName(tokens, 'a name')
  const options = parseOptions(tokens)
  if (!isTable) {
    tokens.expect('AS')
    return { kind: 'query', name, options } as const
  }
  const key = parseKey(tokens)
  const deleteWhen = tokens.accept('DELETE', 'WHEN') ? parseExpression(tokens) : undefined
  options.push(...parseOptions(tokens))
  tokens.expect('AS')
  return { kind: 'table', name, options, key, deleteWhen } as const
}

function parseKey(tokens: Tokens): Expression[] {
  if (!tokens.accept('KEY')) return []
  tokens.expect('(')
  const key = tokens.list(() => parseExpression(tokens))
  tokens.expect(')')
  return key
}

function parseOptions(tokens: Tokens): OptionSetting[] {
  if (!tokens.accept('WITH')) return []
  tokens.expect('(')
  const options = tokens.list(() => {
    const name = { start: tokens.peek().start, text: tokens.name('an option').toLowerCase() }
    tokens.expect('=')
    return { name, value: parseOptionValue(tokens) }
  })
  tokens.expect(')')
  return options
}

function parseOptionValue(tokens: Tokens): string {
  if (tokens.peek().kind === 'string') return tokens.next().text
  const value = parseExpression(tokens)
  if (value.kind === 'duration') return `${value.ms}ms`
  return tokens.source.text.slice(value.start, value.end)
}

import type { Tokens } from '../../filters/tokens.js'
import type { Name } from './ast.js'

/** Words that carry a statement on, and so are no alias unless AS comes first. */
const CLAUSE_WORDS = new Set(
  `FROM WHERE GROUP HAVING WINDOW QUALIFY ORDER LIMIT OFFSET FETCH EMIT UNION EXCEPT INTERSECT ON USING JOIN INNER LEFT RIGHT
  FULL CROSS ASOF NATURAL MATCH_RECOGNIZE ALERT SELECT CREATE WITH`.split(/\s+/),
)

/** `trades`, `plant.temps`, `door-events`, `$sys.link`, or any name in double quotes. */
export function parseTypeName(tokens: Tokens, what: string): Name {
  const first = tokens.peek()
  if (first.kind === 'quoted') return { start: first.start, text: tokens.name(what) }
  if (first.kind !== 'word' && first.kind !== 'dollar') throw tokens.expected(what)
  tokens.next()
  while (tokens.peek().start === tokens.previousEnd && continuesName(tokens)) tokens.next()
  return { start: first.start, text: tokens.source.text.slice(first.start, tokens.previousEnd) }
}

function continuesName(tokens: Tokens): boolean {
  const { kind, key } = tokens.peek()
  return kind === 'word' || kind === 'number' || key === '.' || key === '-'
}

export function parseAlias(tokens: Tokens): string | undefined {
  if (tokens.accept('AS')) return tokens.name('a name')
  const { kind, key } = tokens.peek()
  const isClause = key === 'ALERT' ? tokens.at('(', 1) : CLAUSE_WORDS.has(key)
  return kind === 'quoted' || (kind === 'word' && !isClause) ? tokens.next().text : undefined
}

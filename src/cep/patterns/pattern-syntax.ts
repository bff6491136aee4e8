import type { Tokens } from '../../filters/tokens.js'

/** A pattern variable or subset. Unless it is quoted, `name` is in upper case, which is how CLASSIFIER() gives it. */
export interface VariableName {
  readonly name: string
  readonly at: number
}

export type Pattern = { readonly at: number } & (
  | { readonly kind: 'variable'; readonly name: string }
  | { readonly kind: 'sequence' | 'alternation' | 'permute'; readonly parts: readonly Pattern[] }
  | { readonly kind: 'exclusion'; readonly body: Pattern }
  | { readonly kind: 'start' | 'end' }
  /** Parts of a sequence. `A -> NOT B -> C` has a gap between A and C, and `A -> NOT B` ends in an absence. */
  | { readonly kind: 'gap' | 'absence'; readonly forbidden: readonly VariableName[] }
  | ({ readonly kind: 'repeat'; readonly body: Pattern; readonly greedy: boolean } & Bounds)
)

interface Bounds {
  readonly min: number
  readonly max: number
}

export function parseVariableName(tokens: Tokens): VariableName {
  const { kind, key, start } = tokens.peek()
  const text = tokens.name('a pattern variable')
  return { name: kind === 'word' ? key : text, at: start }
}

/** Reads `( pattern )`. */
export function parsePattern(tokens: Tokens): Pattern {
  const at = tokens.peek().start
  tokens.expect('(')
  if (tokens.accept(')')) return { kind: 'sequence', parts: [], at }
  const pattern = parseAlternation(tokens)
  if (!tokens.accept(')')) throw tokens.expected('a pattern variable, "->", "|" or ")"')
  return pattern
}

/** `root` and every pattern under it, in the order in which they were written. */
export function partsOf(root: Pattern): Pattern[] {
  if ('parts' in root) return [root, ...root.parts.flatMap(partsOf)]
  return 'body' in root ? [root, ...partsOf(root.body)] : [root]
}

function parseAlternation(tokens: Tokens): Pattern {
  return tokens.nested(() => {
    const parts = [parseSequence(tokens)]
    while (tokens.accept('|')) parts.push(parseSequence(tokens))
    return joined('alternation', parts)
  })
}

function parseSequence(tokens: Tokens): Pattern {
  const parts = [parseRepeat(tokens)]
  while (tokens.at('->') || startsStep(tokens)) {
    if (tokens.at('->')) parts.push(parseGap(tokens))
    if (parts.at(-1)!.kind === 'absence') break
    parts.push(parseRepeat(tokens))
  }
  return joined('sequence', parts)
}

function joined(kind: 'sequence' | 'alternation', parts: Pattern[]): Pattern {
  return parts.length === 1 ? parts[0]! : { kind, parts, at: parts[0]!.at }
}

function startsStep(tokens: Tokens): boolean {
  const { kind, key } = tokens.peek()
  return kind === 'word' || kind === 'quoted' || ['(', '^', '$'].includes(key) || startsExclusion(tokens)
}

const startsExclusion = (tokens: Tokens): boolean => tokens.at('{') && tokens.at('-', 1)

function parseGap(tokens: Tokens): Pattern {
  const at = tokens.next().start
  const forbidden: VariableName[] = []
  while (tokens.accept('NOT')) {
    forbidden.push(...parseForbidden(tokens))
    if (tokens.accept('->')) continue
    if (tokens.at(')') || tokens.at('|')) return { kind: 'absence', forbidden, at }
    throw tokens.expected('"->" or the end of the pattern after a NOT step, as in A -> NOT B -> C')
  }
  return { kind: 'gap', forbidden, at }
}

/** `B` or `(B | C)` */
function parseForbidden(tokens: Tokens): VariableName[] {
  if (!tokens.accept('(')) return [parseVariableName(tokens)]
  const names = [parseVariableName(tokens)]
  while (tokens.accept('|')) names.push(parseVariableName(tokens))
  if (!tokens.accept(')')) throw tokens.expected('"|" or ")": NOT takes single rows, as in NOT (B | C)')
  return names
}

function parseRepeat(tokens: Tokens): Pattern {
  const body = parseStep(tokens)
  const at = tokens.peek().start
  const bounds = parseBounds(tokens)
  if (bounds === undefined) return body
  const greedy = !tokens.accept('?')
  const extra = tokens.peek().start
  if (parseBounds(tokens)) throw tokens.error('a quantifier cannot follow another; use a group, as in (A+){2}', extra)
  return { kind: 'repeat', body, greedy, at, ...bounds }
}

function parseBounds(tokens: Tokens): Bounds | undefined {
  if (tokens.accept('*')) return { min: 0, max: Infinity }
  if (tokens.accept('+')) return { min: 1, max: Infinity }
  if (tokens.accept('?')) return { min: 0, max: 1 }
  if (!tokens.at('{') || (startsExclusion(tokens) && tokens.peek(2).kind !== 'number')) return undefined
  const at = tokens.next().start
  const min = tokens.at(',') ? 0 : parseCount(tokens)
  const max = !tokens.accept(',') ? min : tokens.at('}') ? Infinity : parseCount(tokens)
  tokens.expect('}')
  if (max === 0) throw tokens.error('a quantifier must allow at least one repeat', at)
  if (min > max) throw tokens.error(`the least number of repeats, ${min}, is above the greatest, ${max}`, at)
  return { min, max }
}

function parseCount(tokens: Tokens): number {
  const { kind, text } = tokens.peek()
  if (kind !== 'number' || !/^\d+$/.test(text)) throw tokens.expected('a whole number of repeats')
  tokens.next()
  return Number(text)
}

function parseStep(tokens: Tokens): Pattern {
  const at = tokens.peek().start
  if (tokens.at('(')) return parsePattern(tokens)
  if (tokens.accept('^')) return { kind: 'start', at }
  if (tokens.accept('$')) return { kind: 'end', at }
  if (tokens.accept('{', '-')) {
    const body = parseAlternation(tokens)
    tokens.expect('-', '}')
    return { kind: 'exclusion', body, at }
  }
  if (tokens.accept('PERMUTE', '(')) {
    const parts = tokens.list(() => parseAlternation(tokens))
    tokens.expect(')')
    return { kind: 'permute', parts, at }
  }
  if (tokens.at('NOT')) throw tokens.error('NOT must follow a step and "->", as in A -> NOT B')
  return { kind: 'variable', ...parseVariableName(tokens) }
}

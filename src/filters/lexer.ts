import type { Span } from './ast.js'
import { errorAt, type Source } from './source.js'

export interface Token extends Span {
  /** `quoted` is a name in double quotes or backticks; `dollar` is a word that starts with `$`. */
  readonly kind: 'word' | 'quoted' | 'dollar' | 'string' | 'number' | 'symbol' | 'end'
  /** As written, less any quoting. */
  readonly text: string
  /** What keywords and symbols are matched against: a word in upper case, or the symbol. Otherwise empty. */
  readonly key: string
}

const MAX_SOURCE_LENGTH = 1_000_000

const WORD = /[\p{L}_][\p{L}\p{N}\p{M}_]*/uy
const NUMBER = /(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?/y
const BLANK = /\s+|--[^\n\r]*/y
const SYMBOL = /<[=>]?|>=?|!=|=>|=(?![=~])|\|\|?|->?|::|[()[\]{},.;+*/%?^$]/y
const QUOTED_KINDS: Readonly<Record<string, Token['kind']>> = { "'": 'string', '"': 'quoted', '`': 'quoted' }

const SLIPS: readonly [RegExp, string][] = [
  [/^==/, 'write = to compare, not =='],
  [/^&/, 'write AND to join conditions'],
  [/^(?:=~|!~|~)/, "write regexp_like(field, 'pattern') to match a regular expression"],
  [/^!/, 'write NOT to negate a condition'],
  [/^[‘’“”]/, "this is a curly quote; text goes in straight single quotes, as in 'IBM'"],
  [/^[@#:]/, 'a field name with this character goes in double quotes, and text in single quotes'],
  [/^\\/, "a backslash escapes nothing here; inside text, write a quote twice, as in 'it''s'"],
]

/** Every token of the source, the last of kind `end`. */
export function tokenize(source: Source): Token[] {
  const { text } = source
  if (text.length > MAX_SOURCE_LENGTH) {
    throw errorAt(source, MAX_SOURCE_LENGTH, `longer than the limit of ${MAX_SOURCE_LENGTH} characters; split it up`)
  }
  const tokens: Token[] = []
  let last = 0
  for (let at = skipBlanks(source, 0); at < text.length; at = skipBlanks(source, last)) {
    const token = readToken(source, at)
    tokens.push(token)
    last = token.end
  }
  tokens.push({ kind: 'end', text: '', key: '', start: last, end: last })
  return tokens
}

/** Where a match of the sticky `pattern` at `at` ends, or 0. */
function endOf(pattern: RegExp, text: string, at: number): number {
  pattern.lastIndex = at
  return pattern.test(text) ? pattern.lastIndex : 0
}

function skipBlanks(source: Source, from: number): number {
  const { text } = source
  let at = from
  while (at < text.length) {
    const char = text[at]!
    if (char === ' ') at++
    else if (char === '/' && text[at + 1] === '*') {
      const close = text.indexOf('*/', at + 2)
      if (close < 0) throw errorAt(source, at, 'this comment is never closed; end it with */')
      at = close + 2
    } else if ((char < ' ' || char === '-' || char > '~') && endOf(BLANK, text, at) > 0) at = BLANK.lastIndex
    else break
  }
  return at
}

function readToken(source: Source, start: number): Token {
  const { text } = source
  const char = text[start]!
  if (char === "'" || char === '"' || char === '`') return readQuoted(source, start, char)
  let end = char >= 'A' ? endOf(WORD, text, start) : 0
  if (end > 0) {
    const word = text.slice(start, end)
    return { kind: 'word', text: word, key: word.toUpperCase(), start, end }
  }
  end = char >= '.' && char <= '9' ? endOf(NUMBER, text, start) : 0
  if (end > 0) return { kind: 'number', text: text.slice(start, end), key: '', start, end }
  end = char === '$' ? endOf(WORD, text, start + 1) : 0
  if (end > 0) return { kind: 'dollar', text: text.slice(start, end), key: '', start, end }
  end = endOf(SYMBOL, text, start)
  if (end === 0) throw errorAt(source, start, describeStray(text.slice(start, start + 2)))
  const symbol = text.slice(start, end)
  return { kind: 'symbol', text: symbol, key: symbol, start, end }
}

function describeStray(text: string): string {
  const [char] = text
  return SLIPS.find(([slip]) => slip.test(text))?.[1] ?? `unexpected character ${JSON.stringify(char)}`
}

function readQuoted(source: Source, start: number, quote: string): Token {
  const { text } = source
  let close = text.indexOf(quote, start + 1)
  let hasDoubled = false
  while (close >= 0 && text[close + 1] === quote) {
    hasDoubled = true
    close = text.indexOf(quote, close + 2)
  }
  if (close < 0) throw errorAt(source, start, `this ${quote} is never closed; to put one inside, write it twice`)
  const inner = text.slice(start + 1, close)
  const unquoted = hasDoubled ? inner.replaceAll(quote + quote, quote) : inner
  return { kind: QUOTED_KINDS[quote]!, text: unquoted, key: '', start, end: close + 1 }
}

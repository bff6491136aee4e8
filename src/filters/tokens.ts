import { type Token, tokenize } from './lexer.js'
import { abridged, errorAt, type Source, type SourceError } from './source.js'

/** How deep anything parsed may be. All that walks a tree may recurse this far. */
export const MAX_DEPTH = 300
export const TOO_DEEP = `nested more than ${MAX_DEPTH} levels deep; flatten it`

/** A cursor over the tokens of a filter or a query. No word is reserved: the grammar decides what is a keyword. */
export class Tokens {
  readonly source: Source
  /** May be set back, to backtrack. */
  position = 0
  /** The lambda parameters in scope at the cursor, innermost last. */
  readonly parameters: string[] = []
  private readonly tokens: readonly Token[]
  private depth = 0

  constructor(source: Source) {
    this.source = source
    this.tokens = tokenize(source)
  }

  get atEnd(): boolean {
    return this.peek().kind === 'end'
  }

  /** Where the last token taken ends. */
  get previousEnd(): number {
    return this.position === 0 ? 0 : this.peek(-1).end
  }

  peek(ahead = 0): Token {
    return this.tokens[Math.min(this.position + ahead, this.tokens.length - 1)]!
  }

  next(): Token {
    const token = this.peek()
    if (token.kind !== 'end') this.position++
    return token
  }

  /** `key` is a keyword in upper case, or a symbol. */
  at(key: string, ahead = 0): boolean {
    return this.peek(ahead).key === key
  }

  /** Takes the whole sequence, or nothing. */
  accept(...keys: string[]): boolean {
    for (let ahead = 0; ahead < keys.length; ahead++) if (!this.at(keys[ahead]!, ahead)) return false
    this.position += keys.length
    return true
  }

  expect(...keys: string[]): void {
    for (const key of keys) if (!this.accept(key)) throw this.expected(/^\w/.test(key) ? key : `"${key}"`)
  }

  atName(ahead = 0): boolean {
    const { kind } = this.peek(ahead)
    return kind === 'word' || kind === 'quoted'
  }

  /** Takes a word or a quoted name. `what` names it in the error. */
  name(what: string): string {
    if (!this.atName()) throw this.expected(what)
    return this.next().text
  }

  /** One or more items with commas between. */
  list<Item>(parseItem: () => Item): Item[] {
    const items = [parseItem()]
    while (this.accept(',')) items.push(parseItem())
    return items
  }

  /** Every recursive rule goes through here, so that deep input is refused before it can overflow the stack. */
  nested<Result>(parse: () => Result): Result {
    if (this.depth >= MAX_DEPTH) throw this.error(TOO_DEEP)
    this.depth++
    try {
      return parse()
    } finally {
      this.depth--
    }
  }

  error(reason: string, offset = this.peek().start): SourceError {
    return errorAt(this.source, offset, reason)
  }

  expected(what: string): SourceError {
    const found = this.atEnd ? `the ${this.source.label.toLowerCase()} ends here` : `found ${this.quote(this.peek())}`
    return this.error(`expected ${what}, but ${found}`)
  }

  /** A token as an error shows it. */
  quote(token: Token): string {
    const written = abridged(this.source.text.slice(token.start, token.end))
    return token.kind === 'string' || token.kind === 'quoted' ? written : `"${written}"`
  }
}

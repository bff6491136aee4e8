import { closest, distance } from 'fastest-levenshtein'
import { CovercastError } from '../protocol/errors.js'

/** The text that offsets point into, and what to call it in an error. */
export interface Source {
  readonly text: string
  readonly label: 'Filter' | 'Query'
}

/** A fault at a place in a filter or a query. The message shows the line, with a caret under the place. */
export class SourceError extends CovercastError {
  readonly reason: string
  readonly offset: number

  constructor(source: Source, offset: number, reason: string) {
    super(`invalid_${source.label.toLowerCase()}`, describe(source, offset, reason))
    this.reason = reason
    this.offset = offset
  }
}

export function errorAt(source: Source, offset: number, reason: string): SourceError {
  return new SourceError(source, offset, reason)
}

const SHOWN_EACH_SIDE = 60

function describe({ text, label }: Source, offset: number, reason: string): string {
  const linesBefore = text.slice(0, offset).split('\n')
  const before = [...linesBefore.at(-1)!]
  const after = [...text.slice(offset, offset + 4 * SHOWN_EACH_SIDE).split('\n', 1)[0]!]
  const line = text.trimEnd().includes('\n') ? `line ${linesBefore.length}, ` : ''
  const left = before.length > SHOWN_EACH_SIDE ? ['…', ...before.slice(-SHOWN_EACH_SIDE)] : before
  const right = after.length > SHOWN_EACH_SIDE ? [...after.slice(0, SHOWN_EACH_SIDE), '…'] : after
  return [
    `${label} error at ${line}column ${before.length + 1}: ${reason}`,
    `  ${[...left, ...right].join('')}`.trimEnd(),
    `  ${' '.repeat(left.length)}^`,
  ]
    .map(printable)
    .join('\n')
}

/** Control characters become spaces, so that users' text cannot steer a terminal. */
export function printable(text: string): string {
  return text.replace(/\p{Cc}/gu, ' ')
}

/** Cuts text that is too long to quote in a message. */
export function abridged(text: string, limit = SHOWN_EACH_SIDE): string {
  return text.length > limit ? `${text.slice(0, limit - 1).toWellFormed()}…` : text
}

const LONGEST_SUGGESTED = 100

/** The candidate that `name` is most likely a misspelling of, if any is near enough. */
export function nearMiss(name: string, candidates: Iterable<string>): string | undefined {
  const byLowerCase = new Map([...candidates].map((candidate) => [candidate.toLowerCase(), candidate]))
  if (byLowerCase.size === 0 || name.length > LONGEST_SUGGESTED) return undefined
  const wanted = name.toLowerCase()
  const best = closest(wanted, [...byLowerCase.keys()])
  const allowed = wanted.length < 3 ? 0 : wanted.length < 4 ? 1 : 2
  return distance(wanted, best) <= allowed ? byLowerCase.get(best) : undefined
}

/** A clause to end a message with, or nothing. */
export function didYouMean(name: string, candidates: Iterable<string>): string {
  const suggestion = nearMiss(name, candidates)
  return suggestion === undefined ? '' : `; did you mean "${suggestion}"?`
}

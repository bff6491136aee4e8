import { codePointRank } from '../values.js'

/** Seven digits of seven bits fit in a double. */
export const CHUNK_DIGITS = 7
const BASE = 128
export const LAST_DIGIT = BASE - 1

/** The start of a text as digits that sort as the text does: one for an ASCII character, and four for any other. */
export function digitsOf(text: string, from: number, count: number): number[] {
  const digits: number[] = []
  for (let at = from; at < text.length && digits.length < count; at++) {
    const rank = codePointRank(text.charCodeAt(at))
    if (rank < LAST_DIGIT) digits.push(rank)
    else digits.push(LAST_DIGIT, rank >> 14, (rank >> 7) & LAST_DIGIT, rank & LAST_DIGIT)
  }
  return digits
}

/** The digits that start at `from` as one number, so that texts can be indexed as numbers are. */
export function chunkOf(digits: readonly number[], from: number, padding: number): number {
  let chunk = 0
  for (let at = from; at < from + CHUNK_DIGITS; at++)
    chunk = chunk * BASE + (at < digits.length ? digits[at]! : padding)
  return chunk
}

import { foldCase } from './like.js'

const WORD = /[\p{L}\p{N}\p{M}]+/gu

/** The runs of letters and digits in `text`, in lower case, with accents in one form however they were typed. */
export function wordsOf(text: string): string[] {
  return foldCase(text.normalize()).match(WORD) ?? []
}

import { foldCase } from './like.js'

const WORD = /[\p{L}\p{N}\p{M}]+/gu
const ASCII = /^[\0-\x7f]*$/
const ASCII_WORD = /[a-z\d]+/g

/** The runs of letters and digits in `text`, in lower case, with accents in one form however they were typed. */
export function wordsOf(text: string): string[] {
  return (ASCII.test(text) ? text.toLowerCase().match(ASCII_WORD) : foldCase(text.normalize()).match(WORD)) ?? []
}

import { spell } from '../casts.js'
import { findText, partOf, splitText } from '../text-search.js'
import { isWritable, type Value } from '../values.js'
import { wordsOf } from '../words.js'
import { define, defineRepeating, type FunctionTable, joinWithinLimit, MAX_TEXT_LENGTH } from './definition.js'

const SURROGATE = /[\ud800-\udfff]/

/** Positions and lengths count characters, so an emoji is one. Most text has no surrogates and needs no copy. */
function charactersOf(text: string): string | string[] {
  return SURROGATE.test(text) ? [...text] : text
}

function lengthOf(text: string): number {
  return charactersOf(text).length
}

function slice(text: string, from: number, to?: number): string {
  const part = charactersOf(text).slice(from, to)
  return typeof part === 'string' ? part : part.join('')
}

/** Counts from 1, or from the end if `start` is negative. */
function substring(text: string, start: number, length = Number.POSITIVE_INFINITY): string {
  const from = start < 0 ? lengthOf(text) + Math.trunc(start) : Math.trunc(start) - 1
  return from < 0 || length <= 0 ? '' : slice(text, from, from + length)
}

function trimmer(start: boolean, end: boolean) {
  const apply = (text: string, unwanted?: string): string => {
    if (unwanted === undefined) return start && end ? text.trim() : start ? text.trimStart() : text.trimEnd()
    const drop = new Set(unwanted)
    const characters = [...text]
    const from = start ? characters.findIndex((char) => !drop.has(char)) : 0
    const to = end ? characters.findLastIndex((char) => !drop.has(char)) + 1 : characters.length
    return from < 0 ? '' : characters.slice(from, to).join('')
  }
  return define('text', ['text', 'text'], apply, 1)
}

function padder(join: (text: string, padding: string) => string) {
  const apply = (text: string, length: number, fill = ' '): string | null => {
    if (length < 0 || length > MAX_TEXT_LENGTH || fill === '') return null
    const missing = Math.trunc(length) - lengthOf(text)
    if (missing <= 0) return slice(text, 0, length)
    return join(text, slice(fill.repeat(Math.ceil(missing / lengthOf(fill))), 0, missing))
  }
  return define('text', ['text', 'number', 'text'], apply, 2)
}

function position(text: string, sought: string): number {
  const at = findText(text, sought)
  return at < 0 ? 0 : lengthOf(text.slice(0, at)) + 1
}

function repeat(text: string, times: number): string | null {
  return text.length * times > MAX_TEXT_LENGTH ? null : text.repeat(Math.max(0, times))
}

function containsWords(text: string, wanted: readonly string[]): boolean {
  const words = new Set(wordsOf(text))
  return wanted.every((word) => words.has(word))
}

export function joinPresent(values: readonly Value[], separator: string): string | null {
  if (!isWritable(values)) return null
  const parts: string[] = []
  for (const value of values) if (value !== null && value !== undefined) parts.push(spell(value)!)
  return joinWithinLimit(parts, separator)
}

function concatWithSeparator([separator, ...values]: Value[]): string | null {
  const between = spell(separator!)
  return between === null ? null : joinPresent(values, between)
}

const length = define('number', ['text'], lengthOf)
const substr = define('text', ['text', 'number', 'number'], substring, 2)

export const TEXT_FUNCTIONS: FunctionTable = {
  lower: define('text', ['text'], (text: string) => text.toLowerCase()),
  upper: define('text', ['text'], (text: string) => text.toUpperCase()),
  length,
  char_length: length,
  character_length: length,
  substring: substr,
  substr,
  left: define('text', ['text', 'number'], (text: string, count: number) => slice(text, 0, count)),
  right: define('text', ['text', 'number'], (text: string, count: number) =>
    Math.trunc(count) === 0 ? '' : slice(text, -count),
  ),
  trim: trimmer(true, true),
  ltrim: trimmer(true, false),
  rtrim: trimmer(false, true),
  lpad: padder((text, padding) => padding + text),
  rpad: padder((text, padding) => text + padding),
  replace: define(
    'text',
    ['text', 'text', 'text'],
    (text: string, sought: string, put = '') => (sought === '' ? text : joinWithinLimit(splitText(text, sought), put)),
    2,
  ),
  repeat: define('text', ['text', 'number'], repeat),
  reverse: define('text', ['text'], (text: string) => [...text].reverse().join('')),
  strpos: define('number', ['text', 'text'], position),
  starts_with: define('boolean', ['text', 'text'], (text: string, prefix: string) => text.startsWith(prefix)),
  ends_with: define('boolean', ['text', 'text'], (text: string, suffix: string) => text.endsWith(suffix)),
  split: define('array', ['text', 'text'], splitText),
  split_part: define('text', ['text', 'text', 'number'], partOf),
  concat: defineRepeating('text', 'value', (values: Value[]) => joinPresent(values, '')),
  concat_ws: defineRepeating('text', 'nullable', concatWithSeparator, 2),
  contains_words: define('boolean', ['text', wordsOf], containsWords),
}

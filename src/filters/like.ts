import { PatternError } from './functions/definition.js'
import { findText } from './text-search.js'

/** Finding a stretch that has `_` in it may read each character of the text this many times. */
const MAX_WILD_STRETCH = 256

/** The part of a pattern between two `%`: literal characters, and null for each `_`. */
type Stretch = (string | null)[]

function stretchesOf(pattern: string, escapeChar: string | undefined): Stretch[] {
  const stretches: Stretch[] = [[]]
  const chars = [...pattern]
  for (let at = 0; at < chars.length; at++) {
    const char = chars[at]!
    if (char === escapeChar) {
      const escaped = chars[++at]
      if (escaped !== '%' && escaped !== '_' && escaped !== escapeChar) {
        throw new PatternError(`in this pattern, ${escapeChar} must be followed by %, _ or ${escapeChar}`)
      }
      stretches.at(-1)!.push(escaped)
    } else if (char === '%') stretches.push([])
    else stretches.at(-1)!.push(char === '_' ? null : char)
  }
  return stretches
}

/** The text that every match starts with, and what may follow it. */
export function likePrefix(
  pattern: string,
  escapeChar?: string,
): { prefix: string; rest: 'nothing' | 'anything' | 'pattern' } {
  const [first, ...others] = stretchesOf(pattern, escapeChar) as [Stretch, ...Stretch[]]
  const wild = first.indexOf(null)
  if (wild >= 0) return { prefix: first.slice(0, wild).join(''), rest: 'pattern' }
  const rest = others.length === 0 ? 'nothing' : others.every((each) => each.length === 0) ? 'anything' : 'pattern'
  return { prefix: first.join(''), rest }
}

/** Lower case that does not depend on context, and keeps the count of characters. */
export function foldCase(text: string): string {
  const lower = text.toLowerCase()
  return /ς|\u0307/.test(lower) ? text.replaceAll('İ', 'i').toLowerCase().replaceAll('ς', 'σ') : lower
}

/** Each stretch is placed as early as it fits and never moved again, so there is no backtracking. */
export function likeMatcher(pattern: string, escapeChar: string | undefined, ignoreCase: boolean) {
  const stretches = stretchesOf(pattern, escapeChar)
  if (!ignoreCase) return matcherOf(stretches)
  const matches = matcherOf(stretches.map((stretch) => stretch.map((char) => char && foldCase(char))))
  return (text: string) => matches(foldCase(text))
}

function matcherOf([first, ...others]: Stretch[]): (text: string) => boolean {
  const head = placeAt(first!)
  const last = others.pop()
  if (last === undefined) return (text) => head(text, 0) === text.length
  const middles = others.filter((stretch) => stretch.length > 0).map(placeFrom)
  const tail = placeAt(last)
  const tailLength = last.length
  return (text) => {
    let at = head(text, 0)
    for (let index = 0; index < middles.length && at >= 0; index++) at = middles[index]!(text, at)
    if (at < 0 || tailLength === 0) return at >= 0
    const tailStart = startOfLast(text, tailLength)
    return tailStart >= at && tail(text, tailStart) === text.length
  }
}

/** Gives the offset after the stretch, or -1 if it does not fit. */
type Placer = (text: string, at: number) => number

function placeAt(stretch: Stretch): Placer {
  if (stretch.includes(null)) return placeWild(stretch, false)
  const literal = stretch.join('')
  return (text, at) => (text.startsWith(literal, at) ? at + literal.length : -1)
}

function placeFrom(stretch: Stretch): Placer {
  if (stretch.includes(null)) {
    if (stretch.length <= MAX_WILD_STRETCH) return placeWild(stretch, true)
    throw new PatternError(`between two %, a part with _ in it may be at most ${MAX_WILD_STRETCH} characters long`)
  }
  const literal = stretch.join('')
  return (text, at) => {
    const found = findText(text, literal, at)
    return found < 0 ? -1 : found + literal.length
  }
}

function placeWild(stretch: Stretch, mayMove: boolean): Placer {
  const points = stretch.map((char) => char?.codePointAt(0) ?? ANY)
  return (text, from) => {
    const lastStart = mayMove ? text.length - points.length : from
    for (let start = from; start <= lastStart; start += widthOf(text.codePointAt(start) ?? 0)) {
      const end = fit(points, text, start)
      if (end >= 0) return end
    }
    return -1
  }
}

const ANY = -1

function fit(points: readonly number[], text: string, start: number): number {
  let at = start
  for (const wanted of points) {
    if (at >= text.length) return -1
    const point = text.codePointAt(at)!
    if (wanted !== point && wanted !== ANY) return -1
    at += widthOf(point)
  }
  return at
}

function widthOf(point: number): number {
  return point > 0xffff ? 2 : 1
}

/** Where the last `count` characters of `text` start; negative if it has fewer. */
function startOfLast(text: string, count: number): number {
  let at = text.length
  for (let taken = 0; taken < count && at >= 0; taken++) at -= at > 1 ? widthOf(text.codePointAt(at - 2)!) : 1
  return at
}

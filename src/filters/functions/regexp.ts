import { RE2JS, RE2JSException } from 're2js'
import { abridged } from '../source.js'
import { define, type FunctionTable, MAX_TEXT_LENGTH, PatternError } from './definition.js'

/** Matching is linear in the text, with the size of the compiled pattern as its factor. */
const MAX_PATTERN_LENGTH = 10_000
const MAX_PROGRAM_SIZE = 20_000
/** Each search may read to the end of the text, so replacing is bounded by matches times length. */
const MAX_REPLACE_WORK = 25_000_000
const TOO_LARGE = 'this regular expression is too large; shorten it, or lower its counts'

function compileRegexp(pattern: string): RE2JS {
  if (pattern.length > MAX_PATTERN_LENGTH) throw new PatternError(TOO_LARGE)
  try {
    const regexp = RE2JS.compile(pattern)
    if (regexp.programSize() > MAX_PROGRAM_SIZE) throw new PatternError(TOO_LARGE)
    return regexp
  } catch (error) {
    if (!(error instanceof RE2JSException)) throw error
    const fault = abridged(error.message.replace('error parsing regexp: ', ''), 100)
    throw new PatternError(`${fault} (the syntax is RE2's, which has no backreferences or lookaround)`)
  }
}

function extract(text: string, regexp: RE2JS, group = 0): string | null {
  const matcher = regexp.matcher(text)
  const hasGroup = Number.isInteger(group) && group >= 0 && group <= regexp.groupCount()
  return hasGroup && matcher.find() ? matcher.group(group) : null
}

/** `$1` to `$9` in the replacement stand for groups, `$0` for the match, and a backslash makes the next character plain. */
function replace(text: string, regexp: RE2JS, replacement = ''): string | null {
  const matcher = regexp.matcher(text)
  const pieces = replacement.split(/(\$\d|\\.)/s).filter(Boolean)
  let result = ''
  let copied = 0
  for (let work = 0; matcher.find(); work += text.length + pieces.length) {
    result += text.slice(copied, matcher.start())
    copied = matcher.end()
    for (const piece of pieces) {
      if (/^\$\d$/.test(piece))
        result += Number(piece[1]) > regexp.groupCount() ? '' : (matcher.group(Number(piece[1])) ?? '')
      else result += piece.length === 2 && piece[0] === '\\' ? piece[1] : piece
      if (result.length > MAX_TEXT_LENGTH) return null
    }
    if (work > MAX_REPLACE_WORK) return null
  }
  return result + text.slice(copied)
}

export const REGEXP_FUNCTIONS: FunctionTable = {
  regexp_like: define('boolean', ['text', compileRegexp], (text: string, regexp: RE2JS) => regexp.test(text)),
  regexp_extract: define('text', ['text', compileRegexp, 'number'], extract, 2),
  regexp_replace: define('text', ['text', compileRegexp, 'text'], replace, 2),
}

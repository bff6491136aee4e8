import { MAX_ROW_CHARACTERS } from './row.js'

export interface Lines {
  /** The number of the first, from 1. */
  readonly first: number
  readonly lines: string[]
}

export const splitLines = (text: string): string[] => (text.includes('\r') ? text.split(/\r\n?|\n/) : text.split('\n'))

/** Lines with any kind of line end. One that is past the limit comes cut short, but still past it. */
export async function* linesOf(
  text: AsyncIterable<string> | Iterable<string>,
  limit = MAX_ROW_CHARACTERS,
): AsyncGenerator<Lines> {
  let first = 1
  let unfinished = ''
  let afterReturn = false
  for await (const chunk of text) {
    const lines = splitLines(afterReturn && chunk.startsWith('\n') ? chunk.slice(1) : chunk)
    afterReturn = chunk.endsWith('\r')
    lines[0] = unfinished.length > limit ? unfinished : unfinished + lines[0]
    unfinished = lines.pop()!
    if (lines.length > 0) yield { first, lines }
    first += lines.length
  }
  if (unfinished) yield { first, lines: [unfinished] }
}

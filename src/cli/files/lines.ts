import { MAX_ROW_CHARACTERS } from './row.js'

export interface Lines {
  /** The number of the first, from 1. */
  readonly first: number
  readonly lines: string[]
}

export const splitLines = (text: string): string[] => (text.includes('\r') ? text.split(/\r\n?|\n/) : text.split('\n'))

type Chunks = AsyncIterable<string> | Iterable<string>

/** Runs of whole lines, each ending in a line feed whatever it had. One that is past the limit comes cut short, but still past it. */
export async function* wholeLinesOf(text: Chunks, limit = MAX_ROW_CHARACTERS): AsyncGenerator<string> {
  let unfinished = ''
  let afterReturn = false
  for await (const chunk of text) {
    let piece = afterReturn && chunk.startsWith('\n') ? chunk.slice(1) : chunk
    if (piece.includes('\r')) piece = piece.replace(/\r\n?/g, '\n')
    afterReturn = chunk.endsWith('\r')
    const end = piece.lastIndexOf('\n') + 1
    if (end > 0) {
      yield unfinished + piece.slice(0, end)
      unfinished = piece.slice(end)
    } else if (unfinished.length <= limit) unfinished += piece
  }
  if (unfinished) yield `${unfinished}\n`
}

export async function* linesOf(text: Chunks, limit?: number): AsyncGenerator<Lines> {
  let first = 1
  for await (const run of wholeLinesOf(text, limit)) {
    const lines = run.split('\n').slice(0, -1)
    yield { first, lines }
    first += lines.length
  }
}

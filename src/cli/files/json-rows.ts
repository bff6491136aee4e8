import { createScanner } from 'jsonc-parser'
import type { FlatReader } from '../../protocol/flat-json.js'
import { wholeLinesOf } from './lines.js'
import { FileError, MAX_ROW_CHARACTERS, type Row, TOO_LONG } from './row.js'

/** Each line that is not blank, unchanged, and with its value if `flat` can read it. */
export async function* jsonLines(text: AsyncIterable<string>, flat?: FlatReader): AsyncGenerator<Row[]> {
  let line = 0
  for await (const run of wholeLinesOf(text)) {
    const rows: Row[] = []
    line = addLines(rows, run, line, flat)
    yield rows
  }
}

/** Returns the number of the last line. */
function addLines(rows: Row[], run: string, after: number, flat: FlatReader | undefined): number {
  const bytes = flat && Buffer.from(run)
  const isAscii = bytes?.length === run.length
  let line = after
  for (let start = 0, end = 0; start < run.length; start = end + 1) {
    end = run.indexOf('\n', start)
    line++
    const json = run.slice(start, end)
    const value = isAscii ? flat!.read(bytes, start, end) : undefined
    if (json.length > MAX_ROW_CHARACTERS) rows.push({ line, fault: TOO_LONG })
    else if (value !== undefined || json[0] === '{' || json.trim()) rows.push({ line, json, value })
  }
  return line
}

/** The items of a JSON array, or values one after another, however they are laid out in lines. */
export async function* jsonValues(text: AsyncIterable<string>): AsyncGenerator<Row[]> {
  const splitter = new ValueSplitter()
  for await (const chunk of text) yield splitter.take(chunk)
  yield splitter.finish()
}

/** Finds where values start and end, so that a file of any size streams and a bad item costs only itself. */
class ValueSplitter {
  private rest = ''
  private line = 1
  private inArray = false

  take(chunk: string): Row[] {
    const text = this.rest + chunk
    const scanner = createScanner(text, true)
    const rows: Row[] = []
    let depth = 0
    let start = 0
    let startLine = 0
    // The last place known to lie between values. Scanning resumes there with the next chunk.
    let done = 0
    let doneLine = 0
    for (scanner.scan(); scanner.getTokenOffset() < text.length; scanner.scan()) {
      const mark = text[scanner.getTokenOffset()]!
      const end = scanner.getPosition()
      if (depth === 0 && mark === (this.inArray ? ']' : '[')) this.inArray = !this.inArray
      else if (depth > 0 || mark !== ',') {
        if (depth === 0) [start, startLine] = [scanner.getTokenOffset(), scanner.getTokenStartLine()]
        if (mark === '{' || mark === '[') depth++
        else if (mark === '}' || mark === ']') depth = Math.max(0, depth - 1)
        else if (end >= text.length - 1) break
        if (depth > 0) continue
        rows.push({ line: this.line + startLine, json: text.slice(start, end) })
      }
      done = end
      doneLine = scanner.getTokenStartLine()
    }
    this.rest = text.slice(done)
    this.line += doneLine
    if (this.rest.length > MAX_ROW_CHARACTERS) {
      throw new FileError(`line ${this.line}: ${TOO_LONG}. Save the events as an array, or one to a line.`)
    }
    return rows
  }

  finish(): Row[] {
    const rows = this.take('\n\n')
    const unfinished = createScanner(this.rest, true)
    unfinished.scan()
    const inValue = unfinished.getTokenOffset() < this.rest.length
    const line = this.line + (inValue ? unfinished.getTokenStartLine() : 0)
    if (inValue) rows.push({ line, fault: 'the value that starts here never ends' })
    else if (this.inArray) rows.push({ line, fault: 'the array never ends: is the file cut short?' })
    return rows
  }
}

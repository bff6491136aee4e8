import { createScanner } from 'jsonc-parser'
import type { FlatReader } from '../../protocol/quick-json/flat-reader.js'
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
  /** What follows the last whole token. Scanning resumes there with the next chunk. */
  private rest = ''
  private line = 1
  private inArray = false
  private inString = false
  /** The value that is under way: how deep it stands, its text as far as `rest`, and its first line. */
  private depth = 0
  private begun = ''
  private startLine = 0

  take(chunk: string): Row[] {
    this.rest += chunk
    const rows = this.inString && !/["\r\n]/.test(chunk) ? [] : this.scan(this.rest)
    if (this.begun.length + this.rest.length > MAX_ROW_CHARACTERS) {
      const line = this.depth > 0 ? this.startLine : this.line
      throw new FileError(`line ${line}: ${TOO_LONG}. Save the events as an array, or one to a line.`)
    }
    return rows
  }

  finish(): Row[] {
    const rows = this.take('\n\n')
    if (this.depth > 0) rows.push({ line: this.startLine, fault: 'the value that starts here never ends' })
    else if (this.inArray) rows.push({ line: this.line, fault: 'the array never ends: is the file cut short?' })
    return rows
  }

  private scan(text: string): Row[] {
    const scanner = createScanner(text, true)
    const rows: Row[] = []
    let start = 0
    let done = 0
    let doneLine = 0
    this.inString = false
    for (scanner.scan(); scanner.getTokenOffset() < text.length; scanner.scan()) {
      const mark = text[scanner.getTokenOffset()]!
      const end = scanner.getPosition()
      if (this.depth === 0 && mark === (this.inArray ? ']' : '[')) this.inArray = !this.inArray
      else if (this.depth > 0 || mark !== ',') {
        if (this.depth === 0)
          [start, this.startLine] = [scanner.getTokenOffset(), this.line + scanner.getTokenStartLine()]
        if (mark === '{' || mark === '[') this.depth++
        else if (mark === '}' || mark === ']') this.depth = Math.max(0, this.depth - 1)
        else if (end >= text.length - 1) {
          this.inString = mark === '"' && end === text.length && !text.endsWith('"')
          break
        }
        if (this.depth === 0) {
          rows.push({ line: this.startLine, json: this.begun + text.slice(start, end) })
          this.begun = ''
        }
      }
      done = end
      doneLine = scanner.getTokenStartLine()
    }
    if (this.depth > 0) this.begun += text.slice(start, done)
    this.rest = text.slice(done)
    this.line += doneLine
    return rows
  }
}

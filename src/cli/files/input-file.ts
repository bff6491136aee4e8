import { stat } from 'node:fs/promises'
import { fileFault } from '../../app/text-file.js'
import { messageOf } from '../../protocol/errors.js'
import type { FlatReader } from '../../protocol/quick-json/flat-reader.js'
import { formatOf, showsFormat } from './format.js'
import { jsonLines, jsonValues } from './json-rows.js'
import { FileError, type Note, type ReadOptions, type Row } from './row.js'
import { readText, sampleOf, type Text } from './text.js'

/** A user's file of events, as CSV or JSON. */
export interface InputFile {
  readonly name: string
  /** Standard input or a pipe, which has no known end and can be read only once. */
  readonly live: boolean
  /** How far the latest reading has come, from 0 to 1. */
  progress(): number
  /** Rows may come with the value that `flat` reads. */
  rows(flat?: FlatReader): AsyncGenerator<Row[]>
}

const MANGLED = 'the row has bytes that are not UTF-8: name the encoding, as in --encoding windows-1252'

/** Opens a file, or standard input for `-`. */
export async function openInput(path: string, options: ReadOptions, note: Note): Promise<InputFile> {
  const name = path === '-' ? 'standard input' : path
  try {
    const stats = path === '-' ? undefined : await stat(path)
    const live = !stats?.isFile()
    let bytesRead = 0
    const open = (): Text => {
      bytesRead = 0
      return readText(path, options.encoding, (bytes) => (bytesRead += bytes))
    }
    const opened = open()
    const { sample, ended, text } = await sampleOf(opened, (start) => live && showsFormat(start))
    if (!live) await opened.return()

    const format = formatOf(path, sample, options)
    let read: (text: Text, flat?: FlatReader) => AsyncGenerator<Row[]> = format === 'jsonl' ? jsonLines : jsonValues
    if (format === 'csv') {
      const { csvReader } = await import('./csv-rows.js')
      const start = ended ? sample : sample.replace(/(?<=[\r\n])[^\r\n]*$/, '')
      const surveyed = live ? { text: [start], whole: ended } : { text: open(), whole: true }
      read = await csvReader(start, surveyed, options, (message) => note(`${name}: ${message}`))
    }
    async function* rows(flat?: FlatReader): AsyncGenerator<Row[]> {
      try {
        for await (const batch of read(live ? text : open(), flat))
          yield options.encoding ? batch : batch.map(unmangled)
      } catch (error) {
        throw named(name, error)
      }
    }
    return { name, live, rows, progress: () => (live ? 0 : bytesRead / stats!.size) }
  } catch (error) {
    throw named(name, error)
  }
}

/** The decoder leaves U+FFFD for bytes that it cannot read, and passing that on would lose them. */
const unmangled = (row: Row): Row =>
  row.fault === undefined && row.value === undefined && row.json.includes('\ufffd')
    ? { line: row.line, fault: MANGLED }
    : row

function named(name: string, error: unknown): FileError {
  const isZip = (error as NodeJS.ErrnoException).code?.startsWith('Z_')
  const reason = isZip ? `the gzip data is damaged (${messageOf(error)})` : fileFault(error)
  return new FileError(`${name}: ${reason}`, { cause: error })
}

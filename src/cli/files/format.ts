import { splitLines } from './lines.js'
import { FileError, type ReadOptions } from './row.js'

type Format = NonNullable<ReadOptions['inputFormat']>

function isJson(text: string): boolean {
  try {
    JSON.parse(text)
    return true
  } catch {
    return false
  }
}

/** What a file holds, judged by its first lines. Its name only settles what they leave open. */
export function formatOf(path: string, sample: string, options: ReadOptions): Format {
  if (sample.slice(0, 16).includes('\0')) {
    throw new FileError('this is not text. Save it as CSV or JSON, or name its encoding with --encoding.')
  }
  if (options.inputFormat) return options.inputFormat
  const extension = /\.(\w+)(?:\.gz)?$/.exec(path.toLowerCase())?.[1] ?? ''
  const lines = splitLines(sample.slice(0, 100_000)).filter((line) => line.trim() && !line.startsWith('//'))
  const [first = '', second] = lines
  const start = lines.slice(0, 2).join('').trimStart()

  if (second !== undefined && /^\s*[[{]/.test(first) && isJson(first)) return 'jsonl'
  if (/^\[\s*(\{|\]$)/.test(start) || /^\s*[[{]\s*$/.test(first)) return 'json'
  if (lines.slice(0, 20).some((line) => line.startsWith('{') && isJson(line))) return 'jsonl'
  if (extension === 'json' || (start.startsWith('{') && /^\s+"/.test(second ?? ''))) return 'json'
  if (start.startsWith('{') || extension === 'jsonl' || extension === 'ndjson') return 'jsonl'
  if (options.columns || options.delimiter || ['csv', 'tsv', 'tab'].includes(extension)) return 'csv'
  // A lone line, or lines of bare words, are more likely bad JSON than a table.
  return !isJson(first) && second !== undefined && /[,;\t|]/.test(sample) ? 'csv' : 'jsonl'
}

/** Whether the start of a live stream is enough to go on: one line of JSON, or a table's header and a row. */
export function showsFormat(start: string): boolean {
  const [first, second] = splitLines(start)
    .slice(0, -1)
    .filter((line) => line.trim())
  return first !== undefined && (second !== undefined || /^\s*[[{]/.test(first) || isJson(first))
}

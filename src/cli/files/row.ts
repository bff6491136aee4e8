import { CovercastError } from '../../protocol/errors.js'
import type { Json } from '../../protocol/json.js'
import { EVENT_LIMIT_BYTES } from '../../protocol/record.js'

/** One event's data as JSON text, which its reader has still to check, or the reason why a line gave none. */
export type Row = GoodRow | { readonly line: number; readonly fault: string }

export interface GoodRow {
  readonly line: number
  readonly json: string
  /** Set if the text has been read already. */
  readonly value?: Json
  readonly fault?: undefined
}

/** How to read a file. Whatever is left out is worked out from the file. */
export interface ReadOptions {
  readonly inputFormat?: 'csv' | 'jsonl' | 'json'
  readonly encoding?: string
  readonly columns?: readonly string[]
  readonly delimiter?: string
  readonly headerLine?: number
  readonly decimal?: 'point' | 'comma'
  readonly dates?: 'dmy' | 'mdy' | 'serial' | 'text'
  /** The field that events take their time from, where a doubt about its dates must stop the reading. */
  readonly time?: string
  readonly null?: readonly string[]
}

/** Told of what was left out or read in a way that the user may not expect. */
export type Note = (message: string) => void

export const MAX_ROW_CHARACTERS = EVENT_LIMIT_BYTES
export const TOO_LONG = `the row is longer than ${MAX_ROW_CHARACTERS / 1024 / 1024} MiB`

/** A fault in a file as a whole. */
export class FileError extends CovercastError {
  constructor(message: string, options?: ErrorOptions) {
    super('bad_file', message, options)
  }
}

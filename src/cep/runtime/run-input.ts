import type { Row } from '../row.js'
import type { Shelve } from './whole-sort.js'

export type Batches = AsyncIterable<readonly unknown[]> | Iterable<readonly unknown[]>

export interface RunInput {
  /** Called again, for the same rows, if they turn out not to be in time order. A live input is opened once. */
  open(): Batches
  /** A stream that is read as a broker would read it, not a table. */
  readonly live?: boolean
  /** Gives a row the `$time` and `$subject` that it would have as an event. */
  readonly envelopeOf?: (data: unknown) => { readonly time?: number; readonly subject?: string }
}

export type RunInputs = Readonly<Record<string, RunInput>>

export interface RunListener {
  /** `index` is the row's place in its input, from 0. It and `type` are undefined for a row that the query made. */
  onReject?(type: string | undefined, index: number | undefined, reason: string, row: unknown): void
  /** The results and rejections so far no longer count. Without this, both are held back until they are sure. */
  onRestart?(): void
  /** Where rows that have to be sorted wait. Without this, they all stay in memory. */
  readonly shelve?: Shelve
}

/** `$id` is the row's place in its input, as an event's is its position in the log. */
export function runRow(data: unknown, type: string, index: number, input: RunInput, stamp?: number): Row {
  const own = input.envelopeOf?.(data)
  return { data, marks: 0, timeMs: own?.time ?? stamp, type, subject: own?.subject, source: undefined, id: index }
}

export const rejection = (row: Row, reason: string) =>
  [row.type, typeof row.id === 'number' ? row.id : undefined, reason, row.data] as const

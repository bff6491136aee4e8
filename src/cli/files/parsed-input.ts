import type { RunInput } from '../../cep/runtime/run-input.js'
import { messageOf } from '../../protocol/errors.js'
import { type Json, parseJson } from '../../protocol/json.js'
import { type FieldReader, fieldReader } from '../../protocol/quick-json/fields.js'
import { FlatReader } from '../../protocol/quick-json/flat-reader.js'
import { counted, say, showProgress } from '../terminal.js'
import { BadRows } from './bad-rows.js'
import type { EnvelopeFields } from './event-fields.js'
import type { InputFile } from './input-file.js'
import { FileError, type GoodRow } from './row.js'

const MAX_SHIFTS = 1_000_000

/** A file as a query's input. It reports each bad row once, however often it is read. */
export class ParsedInput {
  readonly live: boolean
  readonly envelopeOf: RunInput['envelopeOf']
  readonly badRows = new BadRows()
  /** Rows that any reading has come to, good or bad. */
  private rowsSeen = 0
  /** Each place where a good row's line stops following from its index. Most files have one. */
  private shifts: { index: number; line: number }[] = []

  private readonly flat: FlatReader
  private readonly parse: FieldReader

  /** The first row, with every field, from which to suggest names. */
  private whole: Json | undefined

  /** Rows may lack all but `fields`, if that is given. `onRows` sees each batch. */
  constructor(
    private readonly file: InputFile,
    fields: readonly string[] | undefined,
    private readonly onRows: (rows: Json[]) => void,
    private readonly readEnvelope?: (data: Json) => EnvelopeFields,
  ) {
    this.flat = new FlatReader(fields && new Set(fields))
    this.parse = fieldReader(fields)
    this.envelopeOf = readEnvelope as RunInput['envelopeOf']
    this.live = file.live
  }

  async *open(): AsyncGenerator<Json[]> {
    let seen = 0
    let index = 0
    let nextLine = 0
    for await (const rows of this.file.rows(this.flat)) {
      const values: Json[] = []
      for (const row of rows) {
        const isNew = ++seen > this.rowsSeen
        const fault = row.fault ?? this.parseInto(values, row)
        if (fault === undefined) {
          if (isNew && row.line !== nextLine) this.shifts.push({ index, line: row.line })
          this.whole ??= parseJson((row as GoodRow).json)
          index++
          nextLine = row.line + 1
        } else if (isNew) this.badRows.add(this.file.name, row.line, fault)
      }
      this.onRows(values)
      this.rowsSeen = Math.max(this.rowsSeen, seen)
      if (this.shifts.length > MAX_SHIFTS) this.shifts = this.shifts.slice(MAX_SHIFTS / 2)
      if (!this.live) {
        showProgress(() => `${Math.floor(this.file.progress() * 100)}%  ${counted(seen, 'row')}  ${this.file.name}`)
      }
      yield values
    }
    if (seen === 0) say(`${this.file.name} has no rows.`)
    if (this.whole !== undefined) this.onRows([this.whole])
  }

  /** Reports, by its place in the file, the good row with this index. */
  reject(index: number | undefined, reason: string, rejects: BadRows): void {
    const { name } = this.file
    const shift = index === undefined ? undefined : this.shifts.findLast((candidate) => candidate.index <= index)
    if (shift) rejects.add(name, shift.line + index! - shift.index, reason)
    else rejects.addUnplaced(index === undefined ? name : `${name}: row ${index + 1}`, reason)
  }

  /** Returns the reason if the text is not JSON, or lacks a field that the envelope is taken from. */
  private parseInto(values: Json[], row: GoodRow): string | undefined {
    try {
      const value = row.value ?? this.parse(row.json)
      this.readEnvelope?.(value)
      values.push(value)
    } catch (error) {
      return error instanceof FileError ? error.message : `not JSON: ${messageOf(error)}`
    }
  }
}

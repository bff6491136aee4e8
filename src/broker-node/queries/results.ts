import { resultData } from '../../cep/results.js'
import { DELETED, EARLY, PARTIAL, REVISION, type Row } from '../../cep/row.js'
import type { LiveOutput } from '../../cep/runtime/live-query.js'
import { Block } from '../../protocol/block.js'
import { CovercastError } from '../../protocol/errors.js'
import { stringifyJson } from '../../protocol/json.js'
import { rejectedType } from '../../protocol/queries.js'
import { type Attributes, type Cause, EVENT_LIMIT_BYTES, recordOf } from '../../protocol/record.js'
import type { Tally } from '../meters.js'

const PENDING_LIMIT_BYTES = 1024 * 1024

/** How the reason for a rejected row opens, and what it is counted as. */
const REJECTIONS = [
  ['late:', 'late'],
  ['from the future:', 'future'],
  ['its time,', 'no_time'],
  ['The grant of', 'forbidden'],
  ['the result is larger', 'too_large'],
] as const

function attributesOf({ timeMs, subject, marks }: Row, cause: Cause): Attributes {
  if (marks === 0) return { timeMs, subject, cause }
  const has = (mark: number) => (marks & mark ? true : undefined)
  return {
    timeMs,
    subject,
    cause,
    revision: has(REVISION),
    partial: has(PARTIAL),
    early: has(EARLY),
    deleted: has(DELETED),
  }
}

const isTooLarge = (json: string): boolean =>
  json.length * 3 > EVENT_LIMIT_BYTES && Buffer.byteLength(json) > EVENT_LIMIT_BYTES

/** A query's results and rejected rows, as events that wait for the next commit. */
export class Results implements LiveOutput {
  rowsOut = 0
  rowsRejected = 0
  private types: string[] = []
  private records: string[] = []
  private sizeBytes = 0

  constructor(
    private readonly name: string,
    private readonly cause: () => Cause,
    private readonly rejections: Tally,
    /** Throws at a result that may not be published. */
    private readonly check?: (record: string) => void,
  ) {}

  get count(): number {
    return this.records.length
  }

  get isFull(): boolean {
    return this.sizeBytes >= PENDING_LIMIT_BYTES
  }

  readonly result = (row: Row): void => {
    const json = stringifyJson(resultData(row))
    if (isTooLarge(json)) {
      throw new CovercastError('too_large', `the result is larger than an event may be (${EVENT_LIMIT_BYTES} bytes)`)
    }
    const record = recordOf(json, attributesOf(row, this.cause()))
    this.check?.(record)
    this.add(this.name, record)
    this.rowsOut++
  }

  rejected({ type, source, id, subject, data }: Row, reason: string): void {
    const about = { reason, type, source, id: id?.toString() }
    this.add(rejectedType(this.name), recordOf(withData(about, data), subject === undefined ? undefined : { subject }))
    this.rowsRejected++
    this.rejections.add(REJECTIONS.find(([opening]) => reason.startsWith(opening))?.[1] ?? 'failed')
  }

  take(): Block {
    const block = this.count === 0 ? Block.empty : Block.of(this.types, this.records)
    this.types = []
    this.records = []
    this.sizeBytes = 0
    return block
  }

  private add(type: string, record: string): void {
    this.types.push(type)
    this.records.push(record)
    // Measuring also joins the record's pieces, which the collector would otherwise copy one by one until the commit.
    this.sizeBytes += Buffer.byteLength(record)
  }
}

/** The data is left out if it is what could not be written. */
function withData(about: object, data: unknown): string {
  try {
    const json = stringifyJson({ ...about, data })
    return isTooLarge(json) ? stringifyJson(about) : json
  } catch {
    return stringifyJson(about)
  }
}

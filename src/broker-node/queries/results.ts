import { resultData } from '../../cep/results.js'
import { DELETED, EARLY, PARTIAL, REVISION, type Row } from '../../cep/row.js'
import type { LiveOutput } from '../../cep/runtime/live-query.js'
import { Block } from '../../protocol/block.js'
import { CovercastError } from '../../protocol/errors.js'
import { stringifyJson } from '../../protocol/json.js'
import { rejectedType } from '../../protocol/queries.js'
import { JsonWriter } from '../../protocol/quick-json/writer.js'
import { type Attributes, type Cause, EVENT_LIMIT_BYTES, FENCE, recordOf } from '../../protocol/record.js'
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

const FENCE_BYTE = FENCE.charCodeAt(0)

function attributesOf({ timeMs, subject, marks }: Row, cause: Cause): Attributes {
  if (marks === 0) return subject === undefined ? { timeMs, cause } : { timeMs, subject, cause }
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
  private readonly writer = new JsonWriter()
  private block = new Block(Block.empty.payload)

  constructor(
    private readonly name: string,
    private readonly cause: () => Cause,
    private readonly rejections: Tally,
    /** Throws at a result that may not be published. */
    private readonly check?: (record: string) => void,
  ) {}

  get count(): number {
    return this.block.count
  }

  get isFull(): boolean {
    return this.writer.length >= PENDING_LIMIT_BYTES
  }

  readonly result = (row: Row): void => {
    const { writer } = this
    const start = writer.length
    try {
      writer.byte(FENCE_BYTE)
      writer.value(attributesOf(row, this.cause()))
      writer.byte(FENCE_BYTE)
      const dataStart = writer.length
      writer.value(resultData(row))
      if (writer.length - dataStart > EVENT_LIMIT_BYTES) {
        throw new CovercastError('too_large', `the result is larger than an event may be (${EVENT_LIMIT_BYTES} bytes)`)
      }
      this.check?.(writer.textFrom(start))
    } catch (error) {
      writer.length = start
      throw error
    }
    this.add(this.name, start)
    this.rowsOut++
  }

  rejected({ type, source, id, subject, data }: Row, reason: string): void {
    const about = { reason, type, source, id: id?.toString() }
    const start = this.writer.length
    this.writer.text(recordOf(withData(about, data), subject === undefined ? undefined : { subject }))
    this.add(rejectedType(this.name), start)
    this.rowsRejected++
    this.rejections.add(REJECTIONS.find(([opening]) => reason.startsWith(opening))?.[1] ?? 'failed')
  }

  take(): Block {
    const { block } = this
    if (block.count === 0) return Block.empty
    block.payload = this.writer.take()
    this.block = new Block(Block.empty.payload)
    return block
  }

  private add(type: string, start: number): void {
    this.block.push(type, this.block.count + 1, 0, start, this.writer.length)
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

import type { Block } from '../protocol/block.js'
import { parserFor } from '../protocol/block-data.js'
import { CovercastError } from '../protocol/errors.js'
import { stringifyJson } from '../protocol/json.js'
import type { Gap } from '../protocol/position.js'
import { type Attributes, EVENT_LIMIT_BYTES, FENCE, recordAbout, recordOf } from '../protocol/record.js'
import { formatTime, readTime } from '../protocol/time.js'
import { refusal } from './publisher.js'

export interface Event<Data = unknown> extends Omit<Attributes, 'subject'> {
  type: string
  /** Integers beyond 2^53 are bigints. */
  data: Data
  /** The data as it was published, byte for byte. */
  json: string
  subject: string | undefined
  /** The publisher's own, or else the position. */
  id: string
  /** The publisher's own, or else when the event reached its origin. */
  time: string
  timeMs: number
  /** The name of the broker where it was published. */
  source: string
  /** Its place in that broker's log. */
  position: number
  /** It tells how its key stood when the subscription began, and is not news. */
  snapshot?: boolean
  /** With `slow: 'drop'`, how many events were dropped just before this one. */
  dropped?: number
  /** For a client with keys: the sealed fields that were altered, or whose key it lacks. */
  unopened?: string[]
}

/** Keeps chosen fields from the brokers. */
export interface Sealer {
  seal(type: string, json: string): string
  open(event: Event): void
  conceal(types: readonly string[], filter: string): string
  concealKey(types: readonly string[], key: string): string
}

export interface PublishOptions extends Pick<Attributes, 'encoding' | 'qos' | 'mqtt' | 'copyOf' | 'cloudEvent'> {
  subject?: string
  /** An event with the type and id of a recent one is acknowledged, and not stored again. */
  id?: string
  /** Read as in expressions, so a number may be epoch seconds, milliseconds, microseconds or nanoseconds. */
  time?: Date | number | string
  /** The time in epoch milliseconds, whatever its size. `time` overrides it. */
  timeMs?: number
  /** Removes the event's key from a compacted type or a table. */
  deleted?: boolean
  /** Makes the event a request, whose replies have this subject. `request` sets it. */
  replyTo?: string
}

/** Thrown by a subscription that has no `onGap`, where events are gone. */
export class GapError extends CovercastError {
  readonly gap: Gap

  constructor(gap: Gap) {
    const what = gap.type === undefined ? 'Events' : `Events of type "${gap.type}"`
    super('gap', `${what} at positions ${gap.from} to ${gap.to} of "${gap.source}" are gone (${gap.reason}).`)
    this.gap = gap
  }
}

/** For those that only write it out again, and have no keys: `json` has a character for each of its bytes. */
export const UNDECODED = Symbol('undecoded')
export type Raw = boolean | typeof UNDECODED

/** With `raw`, the data is left unparsed. */
export function eventsOf(block: Block, picks: readonly number[], source: string, raw: Raw): Event[] {
  const parse = raw ? undefined : parserFor(block)
  return picks.map((at) => {
    const attributes = block.attributes(at)
    const json = raw === UNDECODED ? block.jsonBytes(at) : block.json(at)
    const position = block.positions[at]!
    const timeMs = attributes?.timeMs ?? block.stamps[at]!
    const type = block.types[at]!
    const event: Event = {
      type,
      data: parse?.(json),
      json,
      subject: undefined,
      id: `${position}`,
      time: formatTime(timeMs),
      timeMs,
      source,
      position,
    }
    return attributes ? Object.assign(event, attributes) : event
  })
}

/** Refuses here what would spoil the frame for other events. The broker checks the rest. */
export function recordFor(type: string, json: string, options: PublishOptions | undefined): string {
  if (typeof type !== 'string' || type.length > 255) throw refusal('the type must be text of at most 255 characters')
  if (json.length > EVENT_LIMIT_BYTES) throw refusal(`it is larger than the limit of ${EVENT_LIMIT_BYTES} bytes`)
  if (!options) return json
  const { subject, id, deleted, replyTo, encoding, qos, mqtt, copyOf, cloudEvent } = options
  const time = options.time ?? undefined
  const timeMs = time === undefined ? options.timeMs : timeMsOf(time)
  const isPlain = (id ?? timeMs ?? replyTo ?? encoding ?? mqtt ?? copyOf ?? cloudEvent) === undefined && !deleted
  if (isPlain && (subject ?? qos) === undefined) return json
  const record = isPlain
    ? recordAbout(json, subject, qos)
    : recordOf(json, {
        subject,
        id,
        timeMs,
        deleted: deleted || undefined,
        replyTo,
        encoding,
        qos,
        mqtt,
        copyOf,
        cloudEvent,
      })
  if (record.length > EVENT_LIMIT_BYTES) throw refusal(`it is larger than the limit of ${EVENT_LIMIT_BYTES} bytes`)
  return record
}

export function jsonOf(data: unknown): string {
  if (data === undefined) throw refusal('it has no data')
  if (typeof data === 'function' || typeof data === 'symbol') throw refusal(`a ${typeof data} is not JSON data`)
  return stringifyJson(data)
}

export function checkedJsonText(json: string): string {
  if (typeof json !== 'string' || json.startsWith(FENCE)) throw refusal('the data is not valid JSON')
  if (!json.isWellFormed()) throw refusal('the data is not valid Unicode')
  return json
}

function timeMsOf(time: Date | number | string): number {
  const timeMs = readTime(time)
  if (timeMs === null) throw refusal(`the time ${JSON.stringify(String(time))} is not a date`)
  return timeMs
}

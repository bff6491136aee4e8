import type { CloudEventAttributes } from './cloud-event.js'
import type { MqttAttributes } from './mqtt-attributes.js'

/** How far a query's results are complete: up to `stamp`, except for what stems from the logs that lag. */
export interface Horizon {
  stamp: number
  lagging?: [feeder: string, stamp: number][]
}

/** Where a result stands in its query's input. Queries that read it go by this, and not by when it was stored. */
export interface Cause extends Horizon {
  /** The stamp of the event or deadline that decided it, if that was before `stamp`. */
  decided?: number
  /** The logs that feed its key, unless the key is shared. */
  feeders?: string[]
}

/** What an event may carry beside its data. Most carry none of it. */
export interface Attributes {
  subject?: string
  id?: string
  timeMs?: number
  /** Removes its key from a compacted type or a table. */
  deleted?: boolean
  /** Set on a request: the subject under which its replies are published. */
  replyTo?: string
  /** The data is a JSON string that stands for a payload that was not JSON: its text, or its bytes in base64. */
  encoding?: 'text' | 'base64'
  /** The QoS with which an MQTT client published it. */
  qos?: 0 | 1 | 2
  mqtt?: MqttAttributes
  cloudEvent?: CloudEventAttributes
  /** Set on a retained copy: the original's type. */
  copyOf?: string
  /** A query's result that was emitted without waiting any longer for a log that is cut off. */
  partial?: boolean
  /** A query's result that replaces an earlier one. */
  revision?: boolean
  cause?: Cause
  /** A query's update on a window that is still open. */
  early?: boolean
}

/** JSON holds no raw control character, so this one can fence off the attributes. */
export const FENCE = '\x01'

/** A record is what the log and the wire hold of one event: its data's JSON text, after its attributes if it has any. */
export function recordOf(json: string, attributes?: Attributes): string {
  return attributes ? FENCE + JSON.stringify(attributes) + FENCE + json : json
}

/** Text that JSON spells as it is. */
const PLAIN = String.raw`[ !#-[\]-~]*`
const PLAIN_TEXT = new RegExp(`^${PLAIN}$`)
const PLAIN_ATTRIBUTES = new RegExp(String.raw`^\{"subject":"${PLAIN}"(?:,"qos":[012])?\}$`)
const SUBJECT_START = '{"subject":"'.length
const ENDINGS = [0, 1, 2].map((qos) => `","qos":${qos}}${FENCE}`)

/** Most attributes are only a subject and perhaps a QoS, so those are written and read without the JSON library. */
export function recordAbout(json: string, subject: string | undefined, qos: Attributes['qos']): string {
  const ending = qos === undefined ? `"}${FENCE}` : typeof qos === 'number' && ENDINGS[qos]
  if (!ending || typeof subject !== 'string' || !PLAIN_TEXT.test(subject)) return recordOf(json, { subject, qos })
  return `${FENCE}{"subject":"${subject}${ending}${json}`
}

export function parseAttributes(text: string): Attributes {
  if (!PLAIN_ATTRIBUTES.test(text)) return JSON.parse(text)
  const hasQos = text[text.length - 2] !== '"'
  // A copy, since a subject may be kept as a key, and a slice would keep its whole block in memory.
  const subject = detached(text.slice(SUBJECT_START, hasQos ? -'","qos":0}'.length : -'"}'.length))
  return hasQos ? { subject, qos: (text.charCodeAt(text.length - 2) - 0x30) as 0 | 1 | 2 } : { subject }
}

/** V8 copies a shorter slice by itself. */
const detached = (text: string): string => (text.length < 13 ? text : ` ${text}`.slice(1))

export const EVENT_LIMIT_BYTES = 8 * 1024 * 1024
export const JSON_DEPTH_LIMIT = 256

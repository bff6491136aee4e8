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

const PLAIN_ATTRIBUTES = /^\{"subject":"([ !#-[\]-~]*)"(?:,"qos":([012]))?\}$/

/** Most are only a subject and perhaps a QoS. They are read several times on an event's way, and so without the parser. */
export function parseAttributes(text: string): Attributes {
  const plain = PLAIN_ATTRIBUTES.exec(text)
  if (!plain) return JSON.parse(text)
  // A copy, since a subject may be kept as a key, and a slice would keep its whole block in memory.
  const subject = ` ${plain[1]}`.slice(1)
  return plain[2] === undefined ? { subject } : { subject, qos: Number(plain[2]) as 0 | 1 | 2 }
}

export const EVENT_LIMIT_BYTES = 8 * 1024 * 1024
export const JSON_DEPTH_LIMIT = 256

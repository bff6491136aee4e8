import { isUtf8 } from 'node:buffer'
import type { IPublishPacket, QoS, UserProperties } from 'mqtt-packet'
import { jsonFault } from '../../broker-node/publishing/checks.js'
import type { MqttAttributes } from '../../protocol/mqtt-attributes.js'
import { isAsciiText } from '../../protocol/quick-json/shape.js'
import type { Attributes } from '../../protocol/record.js'

/** Spares most payloads that are not JSON the cost of an exception. */
const JSON_START = /^\s*(?:[-\d"[{]|true|false|null)/

export type Properties = NonNullable<IPublishPacket['properties']>

/** Bytes as a string of one character each. Joining many small packets is much cheaper so than with Buffers. */
export type Bytes = string

/** A payload, as an event's data. */
interface Content extends Pick<Attributes, 'encoding'> {
  json: string | Buffer
}

/** A message on its way to a device. It is plain JSON, so that a session can keep it. */
export interface Message extends Pick<Attributes, 'encoding' | 'mqtt'> {
  json: Bytes
  topic: string
  qos: QoS
  retain: boolean
  subscriptionId: number | undefined
}

/** JSON is kept byte for byte. Other text, and bytes in base64, become a JSON string. */
export function contentOf(payload: string | Buffer): Content {
  if (typeof payload === 'string' || isUtf8(payload)) {
    // Whatever is not ASCII can only be within a string, so valid UTF-8 need not be decoded to be checked.
    const spelling = typeof payload === 'string' ? payload : payload.toString('latin1')
    if (JSON_START.test(spelling) && jsonFault(spelling) === undefined) return { json: payload, encoding: undefined }
    const text = payload.toString()
    const json = JSON.stringify(text)
    // Bytes that are mostly control characters could grow sixfold, and so past the limit on an event.
    if (json.length - text.length <= Math.max(Buffer.byteLength(payload) / 2, 65_536)) return { json, encoding: 'text' }
  }
  return { json: `"${Buffer.from(payload).toString('base64')}"`, encoding: 'base64' }
}

export function payloadOf({ json, encoding }: Message): Bytes {
  if (encoding === undefined || !json.startsWith('"')) return json
  const text: string = JSON.parse(isAsciiText(json) ? json : Buffer.from(json, 'latin1').toString())
  return encoding === 'text' ? bytesOf(text) : Buffer.from(text, 'base64').toString('latin1')
}

export function bytesOf(text: string): Bytes {
  return Buffer.byteLength(text) === text.length ? text : Buffer.from(text).toString('latin1')
}

export function attributesOf(properties: Properties, nowMs: number): MqttAttributes {
  const { messageExpiryInterval, userProperties } = properties
  return {
    expiresAtMs: messageExpiryInterval === undefined ? undefined : nowMs + 1000 * messageExpiryInterval,
    utf8: properties.payloadFormatIndicator,
    contentType: properties.contentType,
    responseTopic: properties.responseTopic,
    correlationData: properties.correlationData?.toString('base64'),
    userProperties:
      userProperties &&
      Object.entries(userProperties).flatMap(([name, values]) =>
        [values].flat().map((value): [string, string] => [name, value]),
      ),
  }
}

export function propertiesOf({ mqtt = {}, subscriptionId }: Message, nowMs: number): Properties {
  const { expiresAtMs, correlationData } = mqtt
  const secondsLeft = (untilMs: number): number =>
    Math.min(2 ** 32 - 1, Math.max(0, Math.ceil((untilMs - nowMs) / 1000)))
  return {
    messageExpiryInterval: expiresAtMs === undefined ? undefined : secondsLeft(expiresAtMs),
    payloadFormatIndicator: mqtt.utf8,
    contentType: mqtt.contentType,
    responseTopic: mqtt.responseTopic,
    correlationData: correlationData === undefined ? undefined : Buffer.from(correlationData, 'base64'),
    userProperties: mqtt.userProperties?.length ? byName(mqtt.userProperties) : undefined,
    subscriptionIdentifier: subscriptionId,
  }
}

function byName(pairs: [string, string][]): UserProperties {
  const grouped: Record<string, string[]> = Object.create(null)
  for (const [name, value] of pairs) {
    grouped[name] ??= []
    grouped[name].push(value)
  }
  return grouped
}

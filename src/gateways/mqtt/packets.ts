import { isUtf8 } from 'node:buffer'
import { generate, type IPublishPacket, type Packet, parser, type QoS, writeToStream } from 'mqtt-packet'
import { CovercastError, messageOf } from '../../protocol/errors.js'
import { type Bytes, bytesOf, type Message, payloadOf, propertiesOf } from './messages.js'

// Its cache of every packet id would take 7 MB.
writeToStream.cacheNumbers = false

const PUBLISH = 3
const PUBACK = 0x40
const TOPIC_LIMIT_BYTES = 65_535
const SMALL_BYTES = 1024

/**
 * Reads and writes one connection's packets. A PUBLISH without properties and a PUBACK are nearly all of the traffic, and
 * are handled here at a fraction of the library's cost.
 */
export class Codec {
  version: 3 | 4 | 5 = 4
  private readonly parser = parser()
  private parsed: Packet | undefined

  constructor() {
    this.parser.on('packet', (packet) => {
      this.parsed = packet
    })
  }

  /** The packet runs from `start` to `end`, and its fixed header up to `body`. */
  decode(bytes: Buffer, start: number, body: number, end: number): Packet {
    const first = bytes[start]!
    if (first === PUBACK && end - body === 2) return { cmd: 'puback', messageId: bytes.readUInt16BE(body) }
    return (first >> 4 === PUBLISH && this.plainPublish(first, bytes, body, end)) || this.parse(bytes, start, end)
  }

  encode(packet: Packet): Bytes {
    const given = 'properties' in packet ? Object.entries(packet.properties ?? {}) : []
    const properties = Object.fromEntries(given.filter(([, value]) => value !== undefined))
    return generate({ ...packet, properties } as Packet, { protocolVersion: this.version }).toString('latin1')
  }

  puback(id: number): Bytes {
    return String.fromCharCode(PUBACK, 2, id >> 8, id & 0xff)
  }

  /** Undefined if the topic is too long for MQTT, as that of another kind of publisher can be. */
  publish(message: Message, id: number, dup: boolean, nowMs: number): Bytes | undefined {
    const { qos, retain } = message
    const topic = bytesOf(message.topic)
    if (topic.length > TOPIC_LIMIT_BYTES) return undefined
    const data = payloadOf(message)
    if (this.version === 5 && (message.mqtt || message.subscriptionId)) {
      const [payload, properties] = [Buffer.from(data, 'latin1'), propertiesOf(message, nowMs)]
      return this.encode({ cmd: 'publish', topic: message.topic, payload, qos, retain, dup, messageId: id, properties })
    }
    const body = twoBytes(topic.length) + topic + (qos ? twoBytes(id) : '') + (this.version === 5 ? '\0' : '')
    const first = (PUBLISH << 4) | (dup ? 8 : 0) | (qos << 1) | (retain ? 1 : 0)
    return String.fromCharCode(first) + lengthBytes(body.length + data.length) + body + data
  }

  private plainPublish(first: number, bytes: Buffer, body: number, end: number): IPublishPacket | undefined {
    const qos = (first >> 1) & 3
    const topicEnd = end - body < 2 ? Number.POSITIVE_INFINITY : body + 2 + bytes.readUInt16BE(body)
    const payloadStart = topicEnd + (qos ? 2 : 0) + (this.version === 5 ? 1 : 0)
    if (qos === 3 || payloadStart > end) throw malformed('a PUBLISH is cut short, or has QoS 3')
    const topic = bytes.toString('utf8', body + 2, topicEnd)
    if (topic.includes('\uFFFD') && !isUtf8(bytes.subarray(body + 2, topicEnd))) throw malformed('a topic is not UTF-8')
    if (this.version === 5 && bytes[payloadStart - 1] !== 0) return undefined
    // To cut out a small payload costs more than to decode it.
    const text = end - payloadStart < SMALL_BYTES ? bytes.toString('utf8', payloadStart, end) : undefined
    return {
      cmd: 'publish',
      topic,
      payload: text === undefined || text.includes('\uFFFD') ? bytes.subarray(payloadStart, end) : text,
      qos: qos as QoS,
      dup: (first & 8) !== 0,
      retain: (first & 1) !== 0,
      messageId: qos ? bytes.readUInt16BE(topicEnd) : undefined,
    }
  }

  private parse(bytes: Buffer, start: number, end: number): Packet {
    try {
      // With no listener for errors, the parser throws them.
      this.parser.parse(bytes.subarray(start, end))
    } catch (error) {
      if (messageOf(error) !== 'Invalid protocol version') throw malformed(messageOf(error))
      throw new CovercastError('bad_version', 'This broker speaks MQTT 3.1, 3.1.1 and 5.')
    }
    const packet = this.parsed
    this.parsed = undefined
    if (!packet || packet.messageId === -1) throw malformed('it is cut short')
    if ('properties' in packet) checkProperties(packet.properties)
    if (packet.cmd === 'connect') checkProperties(packet.will?.properties)
    return packet
  }
}

/** The library gives a list for a property that is repeated, and null, -1 or false for one that is cut short. */
function checkProperties(properties: object = {}): void {
  for (const [name, value] of Object.entries(properties)) {
    const isCut = value === null || value === -1 || (name === 'subscriptionIdentifier' && value === false)
    if (Array.isArray(value) || isCut) throw malformed(`${name} is repeated or cut short`)
  }
}

export function malformed(reason: string): CovercastError {
  return new CovercastError('malformed', `Malformed packet: ${reason}.`)
}

function twoBytes(value: number): Bytes {
  return String.fromCharCode(value >> 8, value & 0xff)
}

function lengthBytes(length: number): Bytes {
  return length < 0x80
    ? String.fromCharCode(length)
    : String.fromCharCode((length & 0xff) | 0x80) + lengthBytes(length >> 7)
}

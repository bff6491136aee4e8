// MQTT 3.1.1 over a raw socket. The usual clients cost more than any of the brokers, and would be all that is measured.
import { once } from 'node:events'
import { connect } from 'node:net'
import { generate } from 'mqtt-packet'
import type { Trade } from '../harness/data.js'
import type { Bus } from './bus.js'

const PUBLISH = 3
const PUBACK = 4
/** Messages are written this many at a time, and at QoS 1 two such writes may be unacknowledged. */
const BURST = 500

export async function connectAt(address: string, qos: 0 | 1): Promise<Bus> {
  const [host, port] = address.split(':')
  const socket = connect({ host, port: Number(port), noDelay: true })
  await once(socket, 'connect')
  let onTrade = (_: Trade): void => {}
  let unacknowledged = 0
  let rest: Buffer = Buffer.alloc(0)
  socket.on('data', (piece: Buffer) => {
    let answers = ''
    rest = eachPacket(rest.length > 0 ? Buffer.concat([rest, piece]) : piece, (kind, bytes, start, end) => {
      if (kind === PUBACK) unacknowledged--
      else if (kind !== PUBLISH) socket.emit('answer')
      else {
        const topicEnd = start + 2 + bytes.readUInt16BE(start)
        if (qos) answers += `\x40\x02${twoBytes(bytes.readUInt16BE(topicEnd))}`
        onTrade(JSON.parse(bytes.toString('utf8', topicEnd + 2 * qos, end)))
      }
    })
    if (answers) socket.write(answers, 'latin1')
  })
  const ask = (packet: Parameters<typeof generate>[0]) => {
    socket.write(generate(packet))
    return once(socket, 'answer')
  }
  await ask({ cmd: 'connect', clientId: `bench-${process.pid}-${socket.localPort}`, clean: true })
  return {
    async publishAll(topic, trades) {
      for (let from = 0; from < trades.length; from += BURST) {
        const burst = trades.slice(from, from + BURST)
        const text = burst.map((trade, at) => publishPacket(topic, qos && ((from + at) % 65_535) + 1, trade)).join('')
        unacknowledged += qos * burst.length
        await new Promise((resolve) => socket.write(text, 'latin1', resolve))
        while (unacknowledged > BURST) await once(socket, 'data')
      }
      while (unacknowledged > 0) await once(socket, 'data')
    },
    async subscribe(topic, callback) {
      onTrade = callback
      await ask({ cmd: 'subscribe', messageId: 1, subscriptions: [{ topic: `${topic}/+/last`, qos }] })
    },
  }
}

function twoBytes(value: number): string {
  return String.fromCharCode(value >> 8, value & 0xff)
}

function lengthBytes(length: number): string {
  return length < 0x80
    ? String.fromCharCode(length)
    : String.fromCharCode((length & 0x7f) | 0x80) + lengthBytes(length >> 7)
}

/** With an id of 0 it is QoS 0. Each character stands for a byte. */
function publishPacket(type: string, id: number, trade: Trade): string {
  const topic = `${type}/${trade.symbol}/last`
  const json = JSON.stringify(trade)
  const payload = Buffer.byteLength(json) === json.length ? json : Buffer.from(json).toString('latin1')
  const body = twoBytes(topic.length) + topic + (id ? twoBytes(id) : '') + payload
  return String.fromCharCode(id ? 0x32 : 0x30) + lengthBytes(body.length) + body
}

/** Returns what is left after the last whole packet. */
function eachPacket(bytes: Buffer, visit: (kind: number, bytes: Buffer, start: number, end: number) => void): Buffer {
  let at = 0
  while (at + 2 <= bytes.length) {
    let start = at + 1
    let length = 0
    for (let shift = 0, more = true; more; shift += 7) {
      const byte = bytes[start++] ?? 0
      length |= (byte & 0x7f) << shift
      more = byte >= 0x80
    }
    const end = start + length
    if (end > bytes.length) break
    visit(bytes[at]! >> 4, bytes, start, end)
    at = end
  }
  return bytes.subarray(at)
}

import type { Duplex } from 'node:stream'
import type { Packet } from 'mqtt-packet'
import { type Deferred, deferred } from '../../protocol/deferred.js'
import { CovercastError } from '../../protocol/errors.js'
import type { Bytes } from './messages.js'
import { Codec, malformed } from './packets.js'

/** In base64, and with the longest attributes, it still fits an event. */
export const PACKET_LIMIT_BYTES = 4 * 1024 * 1024
/** What a stranger can make the broker hold. */
const CONNECT_LIMIT_BYTES = 256 * 1024
const FULL_BYTES = 256 * 1024
/** More than deliveries can fill, so a device that writes without reading is held up only by its own unread answers. */
const UNREAD_LIMIT_BYTES = 12 * 1024 * 1024
const LINGER_MS = 1000
const REASON_LIMIT = 1000

export interface Receiver {
  /** Nothing more is read until what it returns has settled. */
  receive(packet: Packet): Promise<void> | undefined
  /** Called for each piece of input, before its packets, and waited for in the same way. */
  heard(): Promise<void> | undefined
}

/** Packets over a stream of bytes, with backpressure both ways. */
export class Wire {
  readonly codec = new Codec()
  /** The largest packet that the device takes. */
  deviceLimitBytes = Number.POSITIVE_INFINITY
  /** Whether acknowledgements may say why they refuse. */
  explains = true
  closed = false
  private readonly stream: Duplex
  private limitBytes = CONNECT_LIMIT_BYTES
  private unsent: Bytes = ''
  private writingBytes = 0
  private written: Deferred<void> | undefined
  /** The header of the packet at hand: where its body starts, and where it ends. */
  private body = 0
  private end = 0

  constructor(stream: Duplex) {
    this.stream = stream
    // Reading ends with the same error.
    stream.on('error', () => {})
    stream.once('close', () => this.written?.resolve())
  }

  get isFull(): boolean {
    return this.unsent.length + this.writingBytes >= FULL_BYTES
  }

  /** Resolves when the device has gone. Rejects with what the receiver throws, or for a packet that cannot be read. */
  async read(receiver: Receiver): Promise<void> {
    let pieces: Buffer[] = []
    let missingBytes = 0
    for await (const piece of this.pieces()) {
      await receiver.heard()
      pieces.push(piece)
      missingBytes -= piece.length
      if (missingBytes > 0) continue
      const bytes = pieces.length === 1 ? piece : Buffer.concat(pieces)
      let at = 0
      for (; !this.closed && this.measure(bytes, at); at = this.end) {
        const waiting = receiver.receive(this.codec.decode(bytes, at, this.body, this.end))
        if (waiting) await waiting
        this.limitBytes = PACKET_LIMIT_BYTES
      }
      if (this.closed) return
      pieces = at < bytes.length ? [bytes.subarray(at)] : []
      missingBytes = this.end - bytes.length
      while (this.writingBytes > UNREAD_LIMIT_BYTES && !this.stream.destroyed) await this.progress()
    }
  }

  send(packet: Packet): void {
    this.write(this.codec.encode(packet))
  }

  /** The packet, with the text of its reason if the device takes that. */
  explained(packet: Packet, reason: string | undefined): Bytes {
    const mayExplain = this.explains || packet.cmd === 'connack' || packet.cmd === 'disconnect'
    if (reason !== undefined && mayExplain) {
      const reasonString = reason.slice(0, REASON_LIMIT).replace(/\p{Cc}/gu, ' ')
      const bytes = this.codec.encode({ ...packet, properties: { reasonString } } as Packet)
      if (bytes.length <= this.deviceLimitBytes) return bytes
    }
    return this.codec.encode(packet)
  }

  /** What is written together leaves together. */
  write(bytes: Bytes): void {
    if (this.closed || bytes === '') return
    if (this.unsent === '') process.nextTick(() => this.flush())
    this.unsent += bytes
  }

  /** Resolves once the device has taken some more. */
  progress(): Promise<void> {
    this.written ??= deferred()
    return this.written.promise
  }

  close(): void {
    if (this.closed) return
    this.flush()
    this.closed = true
    // To close with input unread would reset the connection, and the device might never see its last packet.
    this.stream.on('readable', () => this.stream.read())
    this.stream.read()
    this.stream.end()
    const timer = setTimeout(() => this.stream.destroy(), LINGER_MS).unref()
    this.stream.once('close', () => clearTimeout(timer))
  }

  /** A connection that is reset has simply ended. The iterator then leaves what had come unread, a DISCONNECT perhaps. */
  private async *pieces(): AsyncIterable<Buffer> {
    try {
      yield* this.stream.iterator({ destroyOnReturn: false })
    } catch {
      for (let rest = this.stream.read(); rest; rest = this.stream.read()) yield rest
    }
  }

  /** Reads the fixed header, and says whether all of the packet is there. */
  private measure(bytes: Buffer, start: number): boolean {
    let length = 0
    this.end = 0
    for (let at = start + 1, shift = 0; at < bytes.length; at++, shift += 7) {
      length |= (bytes[at]! & 0x7f) << shift
      if (bytes[at]! >= 0x80 && shift === 21) throw malformed('its length has more than four bytes')
      if (bytes[at]! >= 0x80) continue
      this.body = at + 1
      this.end = this.body + length
      if (this.end - start > this.limitBytes)
        throw new CovercastError('too_large', `A packet is larger than the limit of ${this.limitBytes} bytes.`)
      return this.end <= bytes.length
    }
    return false
  }

  private flush(): void {
    if (this.unsent === '') return
    const bytes = Buffer.from(this.unsent, 'latin1')
    this.unsent = ''
    this.writingBytes += bytes.length
    this.stream.write(bytes, () => {
      this.writingBytes -= bytes.length
      this.written?.resolve()
      this.written = undefined
    })
  }
}

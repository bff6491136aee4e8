import { Block } from '../protocol/block.js'
import type { Clock } from '../protocol/clock.js'
import type { Message } from '../protocol/link-messages.js'
import type { Place, Span } from '../protocol/position.js'
import { Queue } from '../protocol/queue.js'

const WINDOW_BYTES = { least: 16 * 1024, first: 256 * 1024, most: 8 * 1024 * 1024 }
const BURST_BYTES = 16 * 1024 * 1024
const ACKNOWLEDGE_BYTES = WINDOW_BYTES.least / 2
const OUTBOX_LIMIT_BYTES = 512 * 1024 * 1024
const MESSAGE_OVERHEAD_BYTES = 100
const TICKS_PER_PROBE = 3

export interface Signal {
  generation: number
  received?: number
  sent?: number
}

/** A recipient's name, its channel's generation, and the number of a message in it. */
export type Address = [name: string, generation: number, number: number]

/** The part of a log that a message covers. */
interface Covered {
  readonly log: string
  readonly span: Span
}

const coveredBy = (message: Message): Covered | undefined => (message.kind === 'events' ? message : undefined)

export interface ChannelWire {
  transmit(address: Address, message: Message, block: Block): void
  signal(to: string, signal: Signal): void
}

export interface ChannelListener {
  /** Whatever was in flight, either way, may be lost. Both ends are told, and begin again. */
  restarted(): void
  receive(message: Message, block: Block): void
  /** There is room again. */
  drained(): void
  closed(): void
}

/**
 * Messages between two brokers, over any number of relays, in order and without holes, under credit. Nothing is ever
 * sent twice: a hole starts a new generation, in which each end asks again for what it lacks. So relays store nothing,
 * and a lost frame, a changed route and a restart are all mended in one way.
 */
export class Channel {
  readonly name: string
  listener!: ChannelListener
  /** Follows what the path can carry in a second or two, so that a slow link holds no long queue. */
  windowBytes = WINDOW_BYTES.first
  private readonly wire: ChannelWire
  private readonly clock: Clock
  private readonly random: () => number
  private generation = 0
  private sent = 0
  private received = 0
  private unacknowledged = new Queue<{ bytes: number; sentAtMs: number; covered: Covered | undefined }>()
  private inFlightBytes = 0
  private outbox = new Queue<{ message: Message; block: Block; bytes: number }>()
  private outboxBytes = 0
  private owedBytes = 0
  private quietTicks = 0

  constructor(name: string, wire: ChannelWire, clock: Clock, random: () => number) {
    this.name = name
    this.wire = wire
    this.clock = clock
    this.random = random
  }

  /** Whether there is room for what can wait, such as a backlog. */
  get inWindow(): boolean {
    return this.inFlightBytes < this.windowBytes && this.outbox.length === 0
  }

  /** Whether there is room for live events. A burst may overrun the window of a path that has not shown itself slow. */
  get hasRoom(): boolean {
    return this.outbox.length === 0 && this.mayTransmit
  }

  private get mayTransmit(): boolean {
    if (this.inFlightBytes < this.windowBytes) return true
    if (this.inFlightBytes >= BURST_BYTES || this.windowBytes < WINDOW_BYTES.first) return false
    return this.clock.monotonic() - this.unacknowledged.first!.sentAtMs < 1000
  }

  /** Generations follow the wall clock, so that a later boot does not repeat an earlier one's. */
  restart(): void {
    const floor = Math.max(this.generation + 1, this.clock.now() * 1000)
    this.begin(floor + Math.floor(this.random() * 1000))
  }

  /** Returns false, and sends nothing, if the message apart from its events is longer than `limitBytes`. */
  send(message: Message, block = Block.empty, limitBytes = Number.POSITIVE_INFINITY): boolean {
    const messageBytes = Buffer.byteLength(JSON.stringify(message))
    if (messageBytes > limitBytes) return false
    const bytes = messageBytes + block.recordBytes()
    if (this.hasRoom) {
      this.wire.transmit(this.reserve(bytes, coveredBy(message)), message, block)
    } else {
      this.outbox.push({ message, block, bytes })
      this.outboxBytes += bytes
    }
    return true
  }

  /** Numbers a message that the caller transmits itself, in a frame shared with other channels. */
  reserve(bytes: number, covered: Covered | undefined): Address {
    this.unacknowledged.push({ bytes: bytes + MESSAGE_OVERHEAD_BYTES, sentAtMs: this.clock.monotonic(), covered })
    this.inFlightBytes += bytes + MESSAGE_OVERHEAD_BYTES
    return [this.name, this.generation, this.sent++]
  }

  /** The place in a log from which it has sent events that the other end has yet to acknowledge, if it has. */
  unacknowledgedFrom(log: string): Place | undefined {
    const sent = this.unacknowledged.toArray().map(({ covered }) => covered)
    const waiting = this.outbox.toArray().map(({ message }) => coveredBy(message))
    const span = [...sent, ...waiting].find((covered) => covered?.log === log)?.span
    return span && { epoch: span.epoch, position: span.after }
  }

  /** Whether this is the next message, and so should be read. */
  admit(generation: number, number: number, bytes: number): boolean {
    if (!this.agrees(generation)) {
      // The other end has only just opened, and may have dropped what came before.
      if (number === 0) this.probe()
      return false
    }
    if (number !== this.received) {
      this.restart()
      return false
    }
    this.received++
    this.owedBytes += bytes
    if (this.owedBytes >= ACKNOWLEDGE_BYTES) this.acknowledge()
    return true
  }

  receiveSignal({ generation, received, sent }: Signal): void {
    if (!this.agrees(generation)) return
    if ((sent ?? this.received) !== this.received || (received ?? 0) > this.sent) this.restart()
    else if (received === undefined) this.acknowledge()
    else this.release(received)
  }

  /** A probe travels behind the data, so it finds a lost last frame and never mistakes a slow one for it. */
  probe(): void {
    if (this.unacknowledged.length > 0) this.wire.signal(this.name, { generation: this.generation, sent: this.sent })
  }

  tick(): void {
    if (this.outboxBytes > OUTBOX_LIMIT_BYTES) this.restart()
    if (this.owedBytes > 0) this.acknowledge()
    if (this.unacknowledged.length > 0 && ++this.quietTicks % TICKS_PER_PROBE === 0) this.probe()
  }

  private agrees(generation: number): boolean {
    if (generation > this.generation) this.begin(generation)
    if (generation === this.generation) return true
    // The acknowledgement tells the other end of the newer generation.
    this.owedBytes++
    return false
  }

  private begin(generation: number): void {
    this.generation = generation
    this.sent = this.received = this.inFlightBytes = this.outboxBytes = this.owedBytes = this.quietTicks = 0
    this.windowBytes = Math.min(this.windowBytes, WINDOW_BYTES.first)
    this.unacknowledged = new Queue()
    this.outbox = new Queue()
    this.listener.restarted()
  }

  private acknowledge(): void {
    this.owedBytes = 0
    this.wire.signal(this.name, { generation: this.generation, received: this.received })
  }

  private release(received: number): void {
    const wasInWindow = this.inWindow
    while (this.sent - this.unacknowledged.length < received) {
      const { bytes, sentAtMs } = this.unacknowledged.shift()!
      const delayMs = this.clock.monotonic() - sentAtMs
      if (delayMs > 2000) this.windowBytes = Math.max(WINDOW_BYTES.least, this.windowBytes - (bytes >> 1))
      else if (delayMs < 1000 && this.inFlightBytes * 2 > this.windowBytes) {
        this.windowBytes = Math.min(WINDOW_BYTES.most, this.windowBytes + bytes)
      }
      this.inFlightBytes -= bytes
      this.quietTicks = 0
    }
    while (this.outbox.length > 0 && this.mayTransmit) {
      const { message, block, bytes } = this.outbox.shift()!
      this.outboxBytes -= bytes
      this.wire.transmit(this.reserve(bytes, coveredBy(message)), message, block)
    }
    if (!wasInWindow && this.inWindow) this.listener.drained()
  }
}

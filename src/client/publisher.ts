import { Block } from '../protocol/block.js'
import { errorOf } from '../protocol/circuits.js'
import { type Deferred, deferred } from '../protocol/deferred.js'
import { CovercastError } from '../protocol/errors.js'
import type { Frame } from '../protocol/frame.js'
import type { BrokerHello } from '../protocol/line.js'
import { logIdOf } from '../protocol/position.js'
import { Queue } from '../protocol/queue.js'
import type { BrokerMessage } from '../protocol/session-messages.js'
import type { BrokerConnection, ConnectionListener } from './broker-connection.js'

const BATCH_BYTES = 120_000
/** Large events fill a batch with too few of them to share its costs, so such a batch may grow to this. */
const FEW_EVENTS = { count: 200, bytes: 500_000 }
const IN_FLIGHT_BYTES = 4 * 1024 * 1024
/** Just enough to keep the broker busy for a round trip. More only goes cold in the caches on the way. */
const READY_BYTES = { least: 1024 * 1024, perMs: 256 * 1024, most: IN_FLIGHT_BYTES }
const BUFFER_LIMIT_BYTES = 1024 * 1024 * 1024
/** What an event costs in memory beside its text. */
const EVENT_OVERHEAD_BYTES = 16

export function refusal(reason: string): CovercastError {
  return new CovercastError('refused', `The event was refused: ${reason}`)
}

/** Events that travel, and are acknowledged, together. */
class Batch {
  types: string[] = []
  records: (string | Buffer)[] = []
  bytes = 0
  block: Block | undefined
  readonly stored = deferred()
  refused: Map<number, string> | undefined
  /** How many of the times that it was sent may have stored it. */
  doubts = 0
  sentAtMs = 0
  /** The indexes of the events that have a promise of their own. The others share `stored`. */
  readonly alone: number[] = []
  private settled = 0

  /** Callbacks run in the order in which they were added, so one function serves every event without a closure each. */
  readonly settleNext = (): void => {
    const reason = this.refused?.get(this.alone[this.settled++]!)
    if (reason !== undefined) throw refusal(reason)
  }
}

/** The broker answers only for this sending, and an earlier one that was never answered may have stored the batch. */
function failureOf({ doubts }: Batch, error: CovercastError): CovercastError {
  if (doubts <= 1 || error.code === 'uncertain') return error
  const message = `The event was sent again after a broken connection, and may have been stored the first time. ${error.message}`
  return new CovercastError('uncertain', message, { cause: error })
}

/** Batches a client's publishes: at once when idle, and gathering while a batch is in flight. */
export class Publisher implements ConnectionListener {
  private readonly connection: BrokerConnection
  readonly producer: string
  private readonly waiting = new Queue<Batch>()
  private readonly inFlight = new Map<number, Batch>()
  private gathering: Batch | undefined
  private lastNumber = 0
  private bufferedBytes = 0
  private inFlightBytes = 0
  private quickestMs = Number.POSITIVE_INFINITY
  private logId = ''
  /** The types that this log has stored. Undefined under a grant, which may refuse any event. */
  private takenTypes: Set<string> | undefined
  private isBrokerDrained = false
  private room: Deferred<void> | undefined
  private emptied: Deferred<void> | undefined

  constructor(connection: BrokerConnection) {
    this.connection = connection
    this.producer = connection.randomId()
    connection.listeners.add(this)
  }

  /** A record that `isSound` breaks no rule of the broker's, so only its type or a grant could have it refused. */
  publish(type: string, record: string | Buffer, isSound = false): Promise<void> {
    if (this.bufferedBytes > BUFFER_LIMIT_BYTES) {
      const message = 'A gigabyte of events is waiting to be stored. Await publishes, or client.ready(), before more.'
      return Promise.reject(new CovercastError('limit', message))
    }
    if (!this.gathering) {
      this.gathering = new Batch()
      if (this.inFlight.size === 0) queueMicrotask(() => this.send())
    }
    const batch = this.gathering
    const shares = isSound && this.takenTypes?.has(type)
    if (!shares) batch.alone.push(batch.types.length)
    batch.types.push(type)
    batch.records.push(record)
    batch.bytes += record.length + EVENT_OVERHEAD_BYTES
    this.bufferedBytes += record.length + EVENT_OVERHEAD_BYTES
    if (batch.bytes >= (batch.types.length < FEW_EVENTS.count ? FEW_EVENTS.bytes : BATCH_BYTES)) {
      this.finishBatch()
      this.send()
    }
    return shares ? batch.stored.promise : batch.stored.promise.then(batch.settleNext)
  }

  private get readyBytes(): number {
    return Math.min(READY_BYTES.most, Math.max(READY_BYTES.least, this.quickestMs * READY_BYTES.perMs))
  }

  ready(): Promise<void> {
    if (this.bufferedBytes < this.readyBytes) return Promise.resolve()
    this.room ??= deferred()
    return this.room.promise
  }

  /** Resolves once every publish so far has settled. */
  drain(): Promise<void> {
    if (this.bufferedBytes === 0) return Promise.resolve()
    this.emptied ??= deferred()
    return this.emptied.promise
  }

  /** Only the log that may have stored a batch can tell a repeat, so such a batch is never sent to a second one. */
  connected({ epoch, grant }: BrokerHello): void {
    this.takenTypes = grant === undefined ? new Set() : undefined
    if (logIdOf(epoch) !== this.logId) this.abandonInFlight()
    this.logId = logIdOf(epoch)
    this.isBrokerDrained = false
    this.quickestMs = Number.POSITIVE_INFINITY
    for (const [number, batch] of this.inFlight) this.transmit(number, batch)
    this.send()
  }

  offline(error: CovercastError): void {
    this.abandonInFlight(error)
    for (const number of this.inFlight.keys()) this.settle(this.land(number), error)
    this.finishBatch()
    while (this.waiting.length > 0) this.settle(this.waiting.shift()!, error)
  }

  refused(error: CovercastError): void {
    this.offline(error)
  }

  receive({ header }: Frame<BrokerMessage>): void {
    if (header.kind === 'drained') {
      this.isBrokerDrained = true
      for (const batch of this.inFlight.values()) batch.doubts--
    }
    if (header.kind !== 'published' || !this.inFlight.has(header.batch)) return
    const batch = this.land(header.batch)
    this.quickestMs = Math.min(this.quickestMs, this.connection.clock.monotonic() - batch.sentAtMs)
    batch.refused = header.refused && new Map(header.refused)
    this.settle(batch, header.failure ? failureOf(batch, errorOf(header.failure)) : this.review(batch))
    this.send()
  }

  /** Notes the types that were stored. An error is for events that share a promise and fared differently. */
  private review({ block, refused, alone }: Batch): Error | undefined {
    for (const at of alone) if (!refused?.has(at)) this.takenTypes?.add(block!.types[at]!)
    if (!refused) return undefined
    const own = new Set(alone)
    const [, reason] = [...refused].find(([at]) => !own.has(at)) ?? []
    return reason === undefined
      ? undefined
      : new CovercastError('uncertain', `Some events of a batch were refused: ${reason}`)
  }

  private finishBatch(): void {
    const batch = this.gathering
    if (!batch) return
    this.gathering = undefined
    batch.block = Block.of(batch.types, batch.records)
    batch.types = batch.records = []
    this.waiting.push(batch)
  }

  private send(): void {
    if (!this.connection.connected) return
    if (this.inFlight.size === 0 && this.waiting.length === 0) this.finishBatch()
    while (this.waiting.length > 0 && this.inFlightBytes < IN_FLIGHT_BYTES) {
      const batch = this.waiting.shift()!
      this.inFlight.set(++this.lastNumber, batch)
      this.inFlightBytes += batch.bytes
      this.transmit(this.lastNumber, batch)
    }
  }

  private transmit(number: number, batch: Batch): void {
    if (!this.isBrokerDrained) batch.doubts++
    batch.sentAtMs = this.connection.clock.monotonic()
    this.connection.send({ kind: 'publish', producer: this.producer, batch: number }, batch.block)
  }

  private land(number: number): Batch {
    const batch = this.inFlight.get(number)!
    this.inFlight.delete(number)
    this.inFlightBytes -= batch.bytes
    return batch
  }

  private abandonInFlight(cause?: Error): void {
    const message = 'The broker went away before it acknowledged the event, which may or may not have been stored.'
    for (const [number, { doubts }] of this.inFlight) {
      if (doubts > 0)
        this.settle(this.land(number), new CovercastError('uncertain', cause ? `${cause.message} ${message}` : message))
    }
  }

  private settle(batch: Batch, error: Error | undefined): void {
    if (error) batch.stored.reject(error)
    else batch.stored.resolve()
    // A Map's discarded tables keep the batch until a full collection, which its bytes would soon bring on.
    batch.block = undefined
    this.bufferedBytes -= batch.bytes
    if (this.bufferedBytes < this.readyBytes) {
      this.room?.resolve()
      this.room = undefined
    }
    if (this.bufferedBytes === 0) {
      this.emptied?.resolve()
      this.emptied = undefined
    }
  }
}

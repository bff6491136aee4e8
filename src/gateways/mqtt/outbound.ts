import type { QoS } from 'mqtt-packet'
import type { DurableEvent } from '../../client/durable-subscription.js'
import type { Event } from '../../client/event.js'
import { coalesced } from '../../protocol/clock.js'
import { type Deferred, deferred } from '../../protocol/deferred.js'
import { Queue } from '../../protocol/queue.js'
import type { Device } from './device.js'
import { Flights } from './flights.js'
import type { Bytes, Message } from './messages.js'
import type { SubscriptionRecord } from './session.js'
import { topicFor } from './topics.js'

const WAITING_LIMIT_BYTES = 512 * 1024
const STEP_BYTES = 128 * 1024
/** What an event costs in memory beside its text. */
const EVENT_COST_BYTES = 200

/** A subscription, for as long as it has not been ended. */
export interface Source {
  record: SubscriptionRecord
  ended: boolean
}

interface Item {
  event: Event & Partial<Pick<DurableEvent, 'ack'>>
  source: Source
}

function costOf({ json, subject, mqtt }: Event): number {
  return EVENT_COST_BYTES + json.length + (subject?.length ?? 0) + (mqtt ? JSON.stringify(mqtt).length : 0)
}

/** Sends events to a device as fast as it takes them. What it is not ready for stays in the logs. */
export class Outbound {
  readonly flights: Flights
  waitingBytes = 0
  private readonly device: Device
  private readonly waiting = new Queue<Item>()
  private readonly sendSoon: () => void
  private fresh: Item[] = []
  private isMixed = false
  private room: Deferred<void> | undefined
  /** It starts held, since nothing may go before the CONNACK. */
  private held = true

  constructor(device: Device, receiveMaximum: number | undefined) {
    this.device = device
    this.sendSoon = coalesced(device.clock, () => this.send())
    this.flights = new Flights(device, receiveMaximum, this.sendSoon)
  }

  readonly start = (): void => {
    this.held = false
    this.sendSoon()
  }

  /** Returns what to wait for before adding more, if the device is behind. */
  add(events: Event[], source: Source): Promise<void> | undefined {
    this.isMixed ||= this.fresh.length > 0 && this.fresh[0]!.source !== source
    for (const event of events) {
      this.fresh.push({ event, source })
      this.waitingBytes += costOf(event)
    }
    this.sendSoon()
    if (this.waitingBytes < WAITING_LIMIT_BYTES) return undefined
    this.room ??= deferred()
    return this.room.promise
  }

  private send(): void {
    const { wire, clock, fail } = this.device
    if (this.isMixed) this.fresh.sort(byPlace)
    for (const item of this.fresh) this.waiting.push(item)
    this.fresh = []
    this.isMixed = false
    while (!this.held && !wire.closed) {
      if (wire.isFull) {
        this.holdFor(wire.progress())
        return
      }
      const bytes = this.step(clock.now())
      if (this.waitingBytes < WAITING_LIMIT_BYTES) {
        this.room?.resolve()
        this.room = undefined
      }
      if (bytes === '') return
      const recorded = this.flights.recorded()
      if (recorded) this.holdFor(recorded.then(() => wire.write(bytes), fail))
      else wire.write(bytes)
    }
  }

  private holdFor(wait: Promise<unknown>): void {
    this.held = true
    void wait.then(this.start)
  }

  private step(nowMs: number): Bytes {
    let bytes = this.flights.resend(nowMs)
    while (this.waiting.length > 0 && bytes.length < STEP_BYTES) {
      const { event, source } = this.waiting.first!
      const qos = Math.min(event.qos ?? 2, source.record.qos) as QoS
      if (qos > 0 && !this.flights.hasRoom) break
      this.waiting.shift()
      this.waitingBytes -= costOf(event)
      if (!source.ended) bytes += this.packetFor(event, source.record, qos, nowMs)
    }
    return bytes
  }

  private packetFor(event: Item['event'], record: SubscriptionRecord, qos: QoS, nowMs: number): Bytes {
    const { session, wire, report, clientId } = this.device
    const { json, encoding, mqtt, snapshot = false } = event
    const isOwn = record.noLocal && mqtt?.from === session.head.id
    const isExpired = mqtt?.expiresAtMs !== undefined && mqtt.expiresAtMs < nowMs
    if (!isOwn && !isExpired && !this.flights.wasSent(event, record)) {
      const topic = topicFor(record.topicFilter, event.copyOf ?? event.type, event.subject)
      const retain = snapshot || (record.retainAsPublished === true && mqtt?.retain === true)
      const message: Message = { topic, json, encoding, mqtt, qos, retain, subscriptionId: record.id }
      const id = qos > 0 ? this.flights.freeId() : 0
      const bytes = wire.codec.publish(message, id, false, nowMs)
      if (bytes !== undefined && bytes.length <= wire.deviceLimitBytes) {
        if (qos > 0) this.flights.begin(id, message, event, record, bytes.length)
        else void event.ack?.()
        return bytes
      }
      report('too_large', `Event ${event.position} of "${event.source}" is too large for "${clientId}".`)
    }
    void event.ack?.()
    return ''
  }
}

/** Puts events that came together, for different subscriptions, back in the order of their logs. */
function byPlace({ event: a }: Item, { event: b }: Item): number {
  if (a.snapshot !== b.snapshot) return a.snapshot ? -1 : 1
  return a.source === b.source ? a.position - b.position : a.source < b.source ? -1 : 1
}

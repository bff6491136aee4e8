import type { DurableEvent } from '../../client/durable-subscription.js'
import type { Event } from '../../client/event.js'
import type { Device } from './device.js'
import type { Bytes, Message } from './messages.js'
import { FAILURE, NO_SUCH_PACKET } from './reasons.js'
import type { SubscriptionRecord } from './session.js'

const WINDOW = { messages: 2000, bytes: 1024 * 1024 }
const LAST_ID = 65_535
const SENT = 'out/'

/** What a lasting session keeps of a message that the device has not finished acknowledging. */
interface Kept {
  order: number
  /** Left out once the device has it, and only its release is to come. */
  message?: Message
  /** Which delivery of a durable subscription it is. */
  delivery?: string
}

interface Flight extends Kept {
  /** 0 for one from an earlier connection. */
  sizeBytes: number
  ack?: DurableEvent['ack']
  /** Its group gives it to another member if this one leaves. */
  shared?: boolean
  /** Resolves once the durable subscription cannot deliver it again. */
  handedOver?: Promise<void>
  releasable?: Promise<unknown>
}

/**
 * The QoS 1 and 2 messages that have been sent and not acknowledged. A lasting session takes them over from their durable
 * subscriptions, to send them again under the same packet ids: QoS 2 before it is first sent, and QoS 1 when the device goes.
 */
export class Flights {
  private readonly device: Device
  private readonly limit: number
  private readonly onRoom: () => void
  private readonly byId = new Map<number, Flight>()
  /** Those from an earlier connection that have yet to be sent on this one. */
  private readonly unsent = new Set<number>()
  /** A crash may have come before the durable subscription heard that the session has these. */
  private readonly resumed = new Set<string>()
  private recording: Promise<void>[] = []
  private sizeBytes = 0
  private lastId = 0
  private lastOrder = 0

  constructor(device: Device, receiveMaximum: number | undefined, onRoom: () => void) {
    this.device = device
    this.limit = Math.min(receiveMaximum ?? LAST_ID, WINDOW.messages)
    this.onRoom = onRoom
  }

  get hasRoom(): boolean {
    return this.unsent.size === 0 && this.byId.size < this.limit && this.sizeBytes < WINDOW.bytes
  }

  async resume(): Promise<void> {
    const entries = await this.device.session.read<Kept>(SENT)
    for (const [id, kept] of entries.sort(([, a], [, b]) => a.order - b.order)) {
      this.byId.set(Number(id), { ...kept, sizeBytes: 0 })
      this.unsent.add(Number(id))
      if (kept.delivery) this.resumed.add(kept.delivery)
      this.lastOrder = kept.order
    }
  }

  resend(nowMs: number): Bytes {
    const { codec, deviceLimitBytes } = this.device.wire
    let all = ''
    for (const id of this.unsent) {
      if (this.byId.size - this.unsent.size >= this.limit) break
      this.unsent.delete(id)
      const { message } = this.byId.get(id)!
      const bytes = message ? codec.publish(message, id, true, nowMs)! : this.release(id)
      if (bytes.length <= deviceLimitBytes) all += bytes
      else this.finish(id)
    }
    return all
  }

  wasSent(event: Event, record: SubscriptionRecord): boolean {
    return this.resumed.size > 0 && this.resumed.delete(deliveryOf(event, record) ?? '')
  }

  freeId(): number {
    do this.lastId = (this.lastId % LAST_ID) + 1
    while (this.byId.has(this.lastId))
    return this.lastId
  }

  begin(
    id: number,
    message: Message,
    event: Event & Pick<Flight, 'ack'>,
    record: SubscriptionRecord,
    sizeBytes: number,
  ): void {
    const flight: Flight = { order: ++this.lastOrder, message, sizeBytes, ack: event.ack, shared: !!record.group }
    this.byId.set(id, flight)
    this.sizeBytes += sizeBytes
    if (message.qos < 2 || !this.device.session.isStored) return
    flight.delivery = deliveryOf(event, record)
    const kept = this.keep(id, flight)
    flight.handedOver = kept.then(flight.ack, () => {})
    this.recording.push(kept)
  }

  /** What must be stored before the messages that were begun since the last call are sent. */
  recorded(): Promise<unknown> | undefined {
    return this.recording.length > 0 ? Promise.all(this.recording.splice(0)) : undefined
  }

  /** PUBREC. Once the release is sent the device forgets the id, so the message must never be sent again. */
  received(id: number, reasonCode = 0): void {
    const { wire, fail } = this.device
    const flight = this.byId.get(id)
    if (reasonCode >= FAILURE) this.finish(id)
    else if (!flight) wire.write(this.release(id, NO_SUCH_PACKET))
    else {
      flight.message = undefined
      this.unsent.delete(id)
      flight.releasable ??= Promise.all([this.keep(id, flight), flight.handedOver])
      flight.releasable.then(() => wire.write(this.release(id)), fail)
    }
  }

  /** PUBACK or PUBCOMP. */
  finish(id: number): void {
    const flight = this.byId.get(id)
    if (!flight) return
    this.byId.delete(id)
    this.unsent.delete(id)
    this.sizeBytes -= flight.sizeBytes
    void flight.ack?.()
    if (this.device.session.isStored) this.device.session.put(SENT + id, undefined)?.catch(this.device.fail)
    this.onRoom()
  }

  /** Call when the device has gone, and before its durable subscriptions are left. */
  async save(): Promise<void> {
    if (!this.device.session.isStored) return
    const fresh = [...this.byId].filter(([, { sizeBytes, shared }]) => sizeBytes > 0 && !shared)
    await Promise.all(fresh.map(([id, flight]) => this.keep(id, flight)))
    for (const [, { ack }] of fresh) void ack?.()
  }

  private async keep(id: number, { order, message, delivery }: Flight): Promise<void> {
    await this.device.session.put(SENT + id, { order, message, delivery } satisfies Kept)
  }

  private release(messageId: number, reasonCode = 0): Bytes {
    return this.device.wire.codec.encode({ cmd: 'pubrel', messageId, reasonCode })
  }
}

function deliveryOf({ source, position, timeMs }: Event, { durable }: SubscriptionRecord): string | undefined {
  return durable && `${durable} ${position} ${timeMs} ${source}`
}

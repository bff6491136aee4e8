import type { IPublishPacket } from 'mqtt-packet'
import type { PublishOptions } from '../../client/event.js'
import { CovercastError, messageOf } from '../../protocol/errors.js'
import { RETAINED_TYPE } from '../../protocol/names.js'
import { Queue } from '../../protocol/queue.js'
import type { Device } from './device.js'
import type { Bytes } from './messages.js'
import { attributesOf, contentOf } from './messages.js'
import { codeOf, NO_SUCH_PACKET, reasonOf, violation } from './reasons.js'
import { randomName } from './session.js'
import { isTopic, placeOf } from './topics.js'

export const ALIASES_LIMIT = 100
const PENDING_LIMIT_BYTES = 1024 * 1024
/** What a message costs in memory beside its bytes. */
const MESSAGE_COST_BYTES = 100
const RECEIVED = 'in/'
/** In the place of an event's id, once the event is stored. */
const STORED = ''

export type Published = Pick<IPublishPacket, 'topic' | 'payload' | 'qos' | 'retain' | 'properties'>

/** An acknowledgement's place in the order. It has its bytes once it may be sent. */
interface Answer {
  bytes: Bytes | undefined
}

/** A device's publishes. Each is acknowledged once it is stored, in the order in which they came. */
export class Inbound {
  /** Whether its messages must say whose they are, for a subscription that does not want its own. */
  signs = false
  private readonly device: Device
  private readonly aliases = new Map<number, string>()
  private readonly answers = new Queue<Answer>()
  /** The QoS 2 messages that have not been released, with their events' ids. */
  private readonly received = new Map<number, string>()
  private lastType: string | undefined
  private latest: Promise<unknown> = Promise.resolve()
  private lastAnswered: Promise<unknown> = this.latest
  /** Messages of one batch share a promise. */
  private lastUnanswered: Promise<unknown> | undefined
  private pendingBytes = 0
  private halfway = this.latest

  constructor(device: Device) {
    this.device = device
  }

  async resume(): Promise<void> {
    for (const [id, eventId] of await this.device.session.read<string>(RECEIVED)) this.received.set(Number(id), eventId)
  }

  publish(packet: IPublishPacket): void {
    const { qos, messageId: id = 0 } = packet
    if (packet.properties?.topicAlias !== undefined) this.resolveAlias(packet, packet.properties.topicAlias)
    if (qos > 0 && id === 0) throw violation('a packet id is 0')
    this.pendingBytes += packet.payload.length + packet.topic.length + MESSAGE_COST_BYTES
    if (qos === 0) {
      const stored = this.store(packet)
      if (stored !== this.lastUnanswered) this.latest = stored.catch(this.dropped)
      this.lastUnanswered = stored
    } else if (qos === 1) {
      const stored = this.store(packet)
      const answer = this.reserve()
      this.latest = stored.then(
        () => this.answer(answer, this.device.wire.codec.puback(id)),
        (error) => this.refuse(answer, 'puback', id, error),
      )
    } else this.publishOnce(packet, id)
  }

  release(id: number): void {
    const { session, wire, fail } = this.device
    const reasonCode = this.received.delete(id) ? 0 : NO_SUCH_PACKET
    const answer = this.reserve()
    this.pendingBytes += MESSAGE_COST_BYTES
    // Until this is stored, a new message under the same packet id could be taken for a repeat.
    this.waitFor(
      Promise.resolve(session.put(RECEIVED + id, undefined)).then(
        () => this.answer(answer, wire.codec.encode({ cmd: 'pubcomp', messageId: id, reasonCode })),
        fail,
      ),
    )
  }

  /** What to wait for before reading more, if too much is on its way to the disk. */
  room(): Promise<unknown> | undefined {
    if (this.pendingBytes < PENDING_LIMIT_BYTES / 2) return undefined
    const { halfway } = this
    this.halfway = this.settled()
    this.pendingBytes = 0
    return halfway
  }

  /** Resolves once all that has come is stored or refused. */
  settled(): Promise<unknown> {
    return Promise.all([this.latest, this.lastAnswered])
  }

  /** Throws at once for a topic that is not legal. */
  store({ topic, payload, qos, retain, properties }: Published, id?: string): Promise<unknown> {
    const { client, session, clock } = this.device
    const { type, subject } = placeOf(checkedTopic(topic), this.lastType)
    this.lastType = type
    const { json, encoding } = contentOf(payload)
    const options: PublishOptions = { subject, id, encoding, qos, mqtt: undefined }
    if (!properties && !retain && !this.signs) return client.publishChecked(type, json, options, true)
    const from = this.signs ? session.head.id : undefined
    options.mqtt = { ...attributesOf(properties ?? {}, clock.now()), retain: retain || undefined, from }
    const stored = client.publishChecked(type, json, options, false)
    if (!retain) return stored
    const copy = { ...options, copyOf: type, deleted: payload.length === 0 }
    return Promise.all([stored, client.publishChecked(RETAINED_TYPE, json, copy, false)])
  }

  readonly dropped = (error: unknown): void =>
    this.device.report('dropped', `A message from "${this.device.clientId}" was dropped. ${messageOf(error)}`)

  /**
   * The event's id is written ahead of the event. If the broker dies between the event and the note that it is stored,
   * the repeat is published under the same id, and the log drops it.
   */
  private publishOnce(packet: IPublishPacket, id: number): void {
    const { session, wire } = this.device
    checkedTopic(packet.topic)
    const answer = this.reserve()
    const accept = (): void => this.answer(answer, wire.codec.encode({ cmd: 'pubrec', messageId: id, reasonCode: 0 }))
    const known = this.received.get(id)
    if (known === STORED) {
      accept()
      return
    }
    const eventId = session.isStored ? (known ?? randomName()) : undefined
    this.received.set(id, STORED)
    const stored = Promise.all([session.put(RECEIVED + id, eventId), this.store(packet, eventId)])
    const refused = async (error: unknown): Promise<void> => {
      this.received.delete(id)
      await session.put(RECEIVED + id, undefined)
      this.refuse(answer, 'pubrec', id, error)
    }
    const noted = async (): Promise<void> => {
      accept()
      if (this.received.has(id)) await session.put(RECEIVED + id, STORED)
    }
    this.waitFor(stored.then(noted, refused).catch(this.device.fail))
  }

  private waitFor(work: Promise<unknown>): void {
    this.lastAnswered = this.lastAnswered.then(() => work)
  }

  private resolveAlias(packet: IPublishPacket, alias: number): void {
    if (alias < 1 || alias > ALIASES_LIMIT)
      throw new CovercastError('bad_alias', `A topic alias is from 1 to ${ALIASES_LIMIT}.`)
    if (packet.topic !== '') this.aliases.set(alias, packet.topic)
    if (!this.aliases.has(alias)) throw violation(`the topic alias ${alias} was never set`)
    packet.topic = this.aliases.get(alias)!
  }

  private reserve(): Answer {
    const answer = { bytes: undefined }
    this.answers.push(answer)
    return answer
  }

  private answer(answer: Answer, bytes: Bytes): void {
    answer.bytes = bytes
    while (this.answers.first?.bytes !== undefined) this.device.wire.write(this.answers.shift()!.bytes!)
  }

  /** MQTT 3 can refuse only by closing, and so leaves the device to send the message again. */
  private refuse(answer: Answer, cmd: 'puback' | 'pubrec', messageId: number, error: unknown): void {
    const { wire, fail } = this.device
    if (wire.codec.version < 5 || codeOf(error) === 'uncertain') fail(error)
    else this.answer(answer, wire.explained({ cmd, messageId, reasonCode: reasonOf(error) }, messageOf(error)))
  }
}

export function checkedTopic(topic: string): string {
  if (isTopic(topic)) return topic
  throw new CovercastError('bad_topic', 'A topic cannot be empty, or hold "+", "#" or a null character.')
}

import type { Duplex } from 'node:stream'
import type { IConnectPacket, IDisconnectPacket, Packet } from 'mqtt-packet'
import type { BrokerNode } from '../../broker-node/broker-node.js'
import type { Client } from '../../client/client.js'
import { CovercastError, messageOf } from '../../protocol/errors.js'
import type { Device } from './device.js'
import { ALIASES_LIMIT, checkedTopic, Inbound } from './inbound.js'
import { CONNECT_WAIT_MS } from './listener.js'
import { Outbound } from './outbound.js'
import { codeOf, reasonOf, returnCodeOf, violation } from './reasons.js'
import { type Holder, randomName, secretOf } from './session.js'
import type { Sessions } from './sessions.js'
import { Subscriptions } from './subscriptions.js'
import { PACKET_LIMIT_BYTES, type Receiver, Wire } from './wire.js'

/** In seconds. It is 136 years. */
const NEVER = 0xffff_ffff
const NO_CONNACK = new Set(['malformed', 'protocol', 'silent', 'too_large', 'bad_topic'])

interface Parts extends Device {
  inbound: Inbound
  outbound: Outbound
  subscriptions: Subscriptions
}

/** One device's connection, from its CONNECT to its will. */
export class Connection implements Holder, Receiver {
  sinceMs = 0
  /** Resolves once the connection has ended and let go of its session. */
  readonly ended: Promise<void>
  private readonly node: BrokerNode
  private readonly sessions: Sessions
  private readonly wire: Wire
  private client: Client | undefined
  private parts: Parts | undefined
  private will: IConnectPacket['will']
  private accepted = false
  /** The broker's own work that reading waits for. The device is not to blame for silence meanwhile. */
  private working: Promise<void> | undefined
  private silenceLimitMs = CONNECT_WAIT_MS
  private heardAtMs: number
  private stopWatching = (): void => {}
  private ending: Promise<void> | undefined

  constructor(stream: Duplex, node: BrokerNode, sessions: Sessions) {
    this.node = node
    this.sessions = sessions
    this.wire = new Wire(stream)
    this.heardAtMs = node.clock.monotonic()
    this.watch()
    this.ended = this.wire
      .read(this)
      // A device that has only stopped writing still gets its acknowledgements.
      .then(() => this.parts?.inbound.settled())
      .then(
        () => this.end(),
        (error) => this.end(error),
      )
  }

  heard(): Promise<void> | undefined {
    if (!this.accepted) return undefined
    this.heardAtMs = this.node.clock.monotonic()
    const room = this.parts!.inbound.room()
    return room && this.work(room)
  }

  receive(packet: Packet): Promise<void> | undefined {
    if (!this.parts) {
      if (packet.cmd !== 'connect') throw violation('the first packet is not a CONNECT')
      return this.work(this.connect(packet))
    }
    const { inbound, outbound, subscriptions } = this.parts
    switch (packet.cmd) {
      case 'publish':
        return void inbound.publish(packet)
      case 'pubrel':
        return void inbound.release(packet.messageId!)
      case 'puback':
      case 'pubcomp':
        return void outbound.flights.finish(packet.messageId!)
      case 'pubrec':
        return void outbound.flights.received(packet.messageId!, packet.reasonCode)
      case 'subscribe':
        inbound.signs ||= packet.subscriptions.some(({ nl }) => nl)
        return this.work(inbound.settled().then(() => subscriptions.subscribe(packet)))
      case 'unsubscribe':
        return this.work(subscriptions.unsubscribe(packet))
      case 'pingreq':
        return void this.wire.send({ cmd: 'pingresp' })
      case 'disconnect':
        this.disconnect(packet, this.parts)
        return inbound.settled().then(() => this.end())
      default:
        throw violation(`a ${packet.cmd.toUpperCase()} is out of place`)
    }
  }

  /** Tells the device why, as far as its version of MQTT can. */
  end(cause?: unknown): Promise<void> {
    if (this.ending) return this.ending
    this.stopWatching()
    if (cause !== undefined) this.explain(cause)
    this.wire.close()
    this.ending = this.letGo()
    return this.ending
  }

  private async connect(packet: IConnectPacket): Promise<void> {
    const { protocolVersion = 4, clean, properties = {} } = packet
    this.wire.codec.version = protocolVersion
    checkConnect(packet)
    this.wire.deviceLimitBytes = properties.maximumPacketSize ?? Number.POSITIVE_INFINITY
    this.wire.explains = properties.requestProblemInformation ?? true
    const parts = await this.admit(packet)
    const { session, clientId } = parts
    const sessionPresent = await this.resume(parts, clean === true)
    const expirySeconds = protocolVersion === 5 ? (properties.sessionExpiryInterval ?? 0) : clean ? 0 : NEVER
    await session.keep({ expiryMs: 1000 * expirySeconds, leftAtMs: undefined })
    if (packet.clientId !== '') await this.sessions.others.evict(session)
    if (this.ending) return
    const offered = {
      maximumPacketSize: PACKET_LIMIT_BYTES,
      topicAliasMaximum: ALIASES_LIMIT,
      assignedClientIdentifier: packet.clientId === '' ? clientId : undefined,
    }
    this.wire.send({ cmd: 'connack', sessionPresent, returnCode: 0, reasonCode: 0, properties: offered })
    this.accepted = true
    this.will = packet.will
    this.silenceLimitMs = 1500 * (packet.keepalive ?? 0)
    this.watch()
    parts.outbound.start()
  }

  private async admit({ clientId: given, username, password, properties }: IConnectPacket): Promise<Parts> {
    const { node, wire } = this
    const token = node.gatekeeper && (password?.toString() || username)?.trim()
    const client = await node.connectLocal({ token }).catch((error) => {
      if (codeOf(error) === 'limit') throw error
      throw new CovercastError(codeOf(error) === 'unauthorized' ? 'bad_credentials' : 'unavailable', messageOf(error))
    })
    this.client = client
    const fail = (error: unknown): void => void this.end(error)
    void client.ended.then(fail)
    const clientId = given || randomName()
    this.sinceMs = node.clock.now()
    const session = await this.sessions.take(secretOf(token ?? '', clientId), this, node.holderOf(client))
    const name = clientId.slice(0, 100)
    const report = (reason: string, message: string): void =>
      node.system.limited('mqtt', { reason, client: name }, message)
    const device: Device = { clientId: name, client, session, wire, clock: node.clock, fail, report }
    const outbound = new Outbound(device, properties?.receiveMaximum)
    const subscriptions = new Subscriptions(device, outbound, this.sessions)
    this.parts = { ...device, inbound: new Inbound(device), outbound, subscriptions }
    return this.parts
  }

  /** Says whether there was a session to go on with, here or at another broker. */
  private async resume({ session, subscriptions, inbound, outbound }: Parts, clean: boolean): Promise<boolean> {
    if (!clean && !session.isStored) {
      const entries = await this.sessions.others.fetch(session)
      if (entries) await session.adopt(entries)
    }
    if (!session.isStored) return false
    if (clean || this.sessions.isExpired(session) || !(await isResumed(subscriptions))) {
      await subscriptions.close()
      await this.sessions.empty(session)
      return false
    }
    inbound.signs = [...session.subscriptions.values()].some(({ noLocal }) => noLocal)
    await Promise.all([session.will?.settle(false), inbound.resume(), outbound.flights.resume()])
    return true
  }

  private disconnect({ reasonCode, properties }: IDisconnectPacket, { session: { head } }: Parts): void {
    const expirySeconds = properties?.sessionExpiryInterval
    if (expirySeconds && head.expiryMs === 0)
      throw violation('a DISCONNECT gives an expiry where the CONNECT gave none')
    if (expirySeconds !== undefined) head.expiryMs = 1000 * expirySeconds
    if (!reasonCode) this.will = undefined
  }

  private work(task: Promise<unknown>): Promise<void> {
    const working = task.then(() => {
      this.working = undefined
      this.heardAtMs = this.node.clock.monotonic()
    })
    this.working = working
    return working
  }

  private watch(): void {
    const { clock } = this.node
    this.stopWatching()
    if (this.silenceLimitMs === 0) return
    const leftMs = this.silenceLimitMs - (this.working ? 0 : clock.monotonic() - this.heardAtMs)
    if (leftMs <= 0) void this.end(new CovercastError('silent', 'Nothing was heard within the keep-alive time.'))
    // Input that came while the broker was busy is read first.
    else this.stopWatching = clock.after(leftMs, () => clock.soon(() => this.ending ?? this.watch()))
  }

  private explain(cause: unknown): void {
    const { wire, parts } = this
    const code = codeOf(cause) ?? 'internal'
    const reasonCode = reasonOf(cause)
    const message = messageOf(cause)
    if (code !== 'stopping') this.node.system.meters.refusals.mqtt.add(code)
    if (code !== 'stopping') parts?.report(code, `"${parts.clientId}" was disconnected. ${message}`)
    if (this.accepted) {
      if (wire.codec.version === 5) wire.write(wire.explained({ cmd: 'disconnect', reasonCode }, message))
    } else if (wire.codec.version === 5 || !NO_CONNACK.has(code)) {
      const codes = {
        returnCode: returnCodeOf(cause),
        reasonCode: code === 'taken_over' || code === 'stopping' ? 0x88 : reasonCode,
      }
      wire.write(wire.explained({ cmd: 'connack', sessionPresent: false, ...codes }, message))
    }
  }

  private async letGo(): Promise<void> {
    await this.working?.catch(() => {})
    const { parts } = this
    if (!parts) return this.client?.close()
    await parts.inbound.settled()
    // If that fails, their durable subscriptions still have the messages.
    await parts.outbound.flights.save().catch(() => {})
    await parts.subscriptions.close()
    await this.leaveWill(parts)
    await this.sessions.release(parts.session)
  }

  /** The will is published under the device's own rights, so its client stays open until then. */
  private async leaveWill({ session, inbound, client, clock }: Parts): Promise<void> {
    const { will } = this
    const settle = async (publish: boolean): Promise<void> => {
      if (session.will?.settle === settle) session.will = undefined
      if (will && publish) await inbound.store({ qos: 0, retain: false, ...will }).catch(inbound.dropped)
      await client.close()
    }
    const delayMs = Math.min(1000 * (will?.properties?.willDelayInterval ?? 0), session.head.expiryMs)
    if (delayMs > 0) session.will = { dueAtMs: clock.now() + delayMs, settle }
    else await settle(true)
  }
}

function checkConnect({ protocolVersion, clientId, clean, will, properties }: IConnectPacket): void {
  if (properties?.authenticationMethod !== undefined)
    throw new CovercastError('bad_method', 'This broker takes a token as the password, and no authentication method.')
  if (properties?.receiveMaximum === 0 || properties?.maximumPacketSize === 0) throw violation('a maximum is 0')
  if (clientId === '' && !clean && protocolVersion !== 5)
    throw new CovercastError('bad_client_id', 'A lasting session needs a client id.')
  if (will && will.qos! > 2) throw violation('a will has QoS 3')
  if (will) checkedTopic(will.topic)
}

/** A durable subscription that is kept under a leaf can be read only there, so such a session cannot follow its device. */
function isResumed(subscriptions: Subscriptions): Promise<boolean> {
  return subscriptions.resume().then(
    () => true,
    (error) => (codeOf(error) === 'forbidden' ? false : Promise.reject(error)),
  )
}

import type { Block } from '../protocol/block.js'
import { MalformedFrameError } from '../protocol/bytes.js'
import type { Clock } from '../protocol/clock.js'
import { checked, encodeFrame, type Frame, packFrame } from '../protocol/frame.js'
import { type LinkHeader, type MeshRecord, type Message, messageSchema } from '../protocol/link-messages.js'
import type { Span } from '../protocol/position.js'
import { type Address, Channel, type ChannelListener, type ChannelWire, type Signal } from './channel.js'
import { Adjacency, type Link, type Role } from './links.js'
import { Mesh } from './mesh.js'

export const HOP_LIMIT = 128
const TICKS_PER_PRUNE = 2400
/** Link states come in bursts, and probing every channel after each would take frames by the cube of the peers. */
const PROBE_DELAY_MS = 50

export interface SwitchboardOptions {
  name: string
  clock: Clock
  random: () => number
  opened(channel: Channel, role: Role): ChannelListener
  /** A broker further off than the link's other end sent something that cannot be used. */
  fault(from: string, error: unknown): void
}

interface Parcel {
  address: Address
  picks: number[]
}

type Route = Pick<Extract<LinkHeader, { kind: 'routed' }>, 'from' | 'hops' | 'message'>

/** Keeps a channel open to each neighbour (every peer in reach, each leaf, the hub), and relays other peers' frames. */
export class Switchboard implements ChannelWire {
  readonly adjacencies = new Map<string, Adjacency>()
  private readonly options: SwitchboardOptions
  private readonly mesh: Mesh
  private readonly channels = new Map<string, Channel>()
  private nextHops = new Map<string, string>()
  private shared: { log: string; span: Span; block: Block; parcels: Parcel[] } | undefined
  private outranked = false
  private isProbeDue = false
  private ticks = 0

  constructor(options: SwitchboardOptions) {
    this.options = options
    this.mesh = new Mesh(options.name, options.clock.now())
  }

  attach(link: Link): void {
    const adjacency = this.adjacencies.get(link.name) ?? new Adjacency(link.role)
    this.adjacencies.set(link.name, adjacency)
    adjacency.role = link.role
    if (adjacency.links.push(link) === 1) this.linksChanged(link)
  }

  detach(link: Link): void {
    const { links } = this.adjacencies.get(link.name)!
    links.splice(links.indexOf(link), 1)
    this.linksChanged(link)
  }

  receive(link: Link, frame: Frame<LinkHeader>, bytes: number): void {
    const { header } = frame
    const { traffic } = this.adjacencies.get(link.name)!
    traffic.bytesIn += bytes
    traffic.eventsIn += frame.block.count
    if (link.role !== 'peer' && (header.kind === 'records' || header.from !== link.name)) {
      throw new MalformedFrameError('a leaf or a hub speaks only for itself')
    }
    if (header.kind === 'records') this.receiveRecords(header.records, link.name)
    else if (header.kind === 'routed') this.receiveRouted(link, { ...frame, header }, bytes)
    else if (header.to === this.options.name) this.channels.get(header.from)?.receiveSignal(header)
    else if (link.role === 'peer') this.relaySignal({ ...header, hops: header.hops + 1 })
  }

  transmit(address: Address, message: Message, block: Block): void {
    this.flush()
    const picks = block.starts.map((_, at) => at)
    this.forward({ from: this.options.name, hops: 0, message }, block, [{ address, picks }])
  }

  signal(to: string, signal: Signal): void {
    this.flush()
    this.relaySignal({ kind: 'signal', from: this.options.name, to, hops: 0, ...signal })
  }

  /** Gathers the recipients of one stretch until `flush`, so that an event crosses a link once for all of them. */
  share(channel: Channel, log: string, span: Span, block: Block, picks: number[]): void {
    if (this.shared?.span !== span) this.flush()
    this.shared ??= { log, span, block, parcels: [] }
    this.shared.parcels.push({ address: channel.reserve(block.recordBytes(picks), { log, span }), picks })
  }

  flush(): void {
    if (!this.shared) return
    const { log, span, block, parcels } = this.shared
    this.shared = undefined
    this.forward({ from: this.options.name, hops: 0, message: { kind: 'events', log, span } }, block, parcels)
  }

  tick(): void {
    // At most once a tick, lest two live peers with one name flood the mesh between them.
    if (this.outranked) this.announceLinks()
    for (const channel of this.channels.values()) channel.tick()
    if (++this.ticks % TICKS_PER_PRUNE === 0) this.mesh.prune()
  }

  private receiveRouted(link: Link, frame: Frame<Extract<LinkHeader, { kind: 'routed' }>>, bytes: number): void {
    const { from, hops, to, message } = frame.header
    const parcels = to.map((address, index) => ({ address, picks: frame.picksOf(index) }))
    const own = parcels.find(({ address }) => address[0] === this.options.name)
    const others = parcels.filter((parcel) => parcel !== own)
    if (link.role === 'peer') this.forward({ from, hops: hops + 1, message }, frame.block, others)
    const channel = this.channels.get(from)
    if (!own || !channel?.admit(own.address[1], own.address[2], bytes)) return
    try {
      const known = checked(message, messageSchema, (reason) => new MalformedFrameError(reason))
      channel.listener.receive(known, frame.block.select(own.picks))
    } catch (error) {
      if (from === link.name) throw error
      // The relay is not to blame, and the next message must not be taken as if this one had been read.
      this.options.fault(from, error)
      channel.restart()
    }
  }

  private forward(route: Route, block: Block, parcels: Parcel[]): void {
    if (route.hops > HOP_LIMIT) return
    const byHop = new Map<Adjacency | undefined, Parcel[]>()
    for (const parcel of parcels) {
      const hop = this.hopTo(parcel.address[0])
      if (byHop.has(hop)) byHop.get(hop)!.push(parcel)
      else byHop.set(hop, [parcel])
    }
    for (const [hop, together] of byHop) {
      if (!hop) continue
      const header = { kind: 'routed', ...route, to: together.map(({ address }) => address) }
      const selections = together.map(({ picks }) => picks)
      const { bytes, events } = packFrame(header, block, selections)
      hop.send(bytes, false, events.count, events.recordBytes())
    }
  }

  private relaySignal(header: Extract<LinkHeader, { kind: 'signal' }>): void {
    if (header.hops <= HOP_LIMIT) this.hopTo(header.to)?.send(encodeFrame(header), header.sent === undefined)
  }

  pathTo(name: string): string[] {
    return this.mesh.pathTo(name)
  }

  hopTo(name: string): Adjacency | undefined {
    return this.adjacencies.get(this.nextHops.get(name) ?? name)
  }

  private linksChanged({ name, role }: Link): void {
    const adjacency = this.adjacencies.get(name)!
    if (role === 'peer') {
      this.announceLinks()
      // A new link needs every record, and so does one that stands in for another, which may have lost some.
      adjacency.send(encodeFrame({ kind: 'records', records: this.mesh.all }), true)
    } else if (!adjacency.up) this.close(name)
    else if (this.channels.has(name)) this.channels.get(name)!.probe()
    else this.open(name, role)
  }

  private announceLinks(): void {
    this.outranked = false
    this.flood([this.mesh.setLinks(this.adjacentPeers().map(([name]) => name))])
  }

  private receiveRecords(records: MeshRecord[], from: string): void {
    const { news, outranked } = this.mesh.receive(records)
    this.outranked ||= outranked
    if (news.length > 0) this.flood(news, from)
  }

  private flood(records: MeshRecord[], except?: string): void {
    const before = this.nextHops
    this.nextHops = this.mesh.nextHops()
    const returned = this.mesh.all.filter(({ name }) => this.nextHops.has(name) && !before.has(name))
    const frame = encodeFrame({ kind: 'records', records: [...new Set([...records, ...returned])] })
    for (const [name, adjacency] of this.adjacentPeers()) if (name !== except) adjacency.send(frame, true)
    this.reroute(before)
  }

  private adjacentPeers(): [string, Adjacency][] {
    return [...this.adjacencies].filter(([, { up, role }]) => up && role === 'peer')
  }

  private reroute(before: Map<string, string>): void {
    for (const name of before.keys()) if (!this.nextHops.has(name)) this.close(name)
    for (const name of this.nextHops.keys()) if (!before.has(name)) this.open(name, 'peer')
    if (this.isProbeDue) return
    this.isProbeDue = true
    this.options.clock.after(PROBE_DELAY_MS, () => {
      this.isProbeDue = false
      for (const name of this.nextHops.keys()) this.channels.get(name)?.probe()
    })
  }

  private open(name: string, role: Role): void {
    this.close(name)
    const channel = new Channel(name, this, this.options.clock, this.options.random)
    this.channels.set(name, channel)
    channel.listener = this.options.opened(channel, role)
    channel.restart()
  }

  private close(name: string): void {
    const channel = this.channels.get(name)
    this.channels.delete(name)
    channel?.listener.closed()
  }
}

import type { Block } from '../protocol/block.js'
import type { Request } from '../protocol/circuits.js'
import type { Message } from '../protocol/link-messages.js'
import type { Principal } from '../protocol/principal.js'

/** What the broker at the other end is to this one. */
export type Role = 'peer' | 'leaf' | 'hub'

/** One connection to an adjacent broker. */
export interface Link {
  readonly name: string
  readonly role: Role
  /** Its verified grant, in a network. */
  readonly warden?: Warden
  readonly queuedBytes: number
  send(frame: Buffer, urgent: boolean): void
}

export interface LinkTraffic {
  eventsIn: number
  eventsOut: number
  bytesIn: number
  bytesOut: number
  /** The part of `bytesOut` that is not events' records. */
  controlBytesOut: number
}

/** Past this a frame is dropped, which the channel's ends notice and mend from the log. */
const QUEUE_LIMIT_BYTES = 64 * 1024 * 1024

/** All the connections to one adjacent broker: two, where each has dialled the other. The oldest carries the traffic. */
export class Adjacency {
  readonly links: Link[] = []
  readonly traffic: LinkTraffic = { eventsIn: 0, eventsOut: 0, bytesIn: 0, bytesOut: 0, controlBytesOut: 0 }
  role: Role

  constructor(role: Role) {
    this.role = role
  }

  get up(): boolean {
    return this.links.length > 0
  }

  send(frame: Buffer, urgent: boolean, events = 0, recordBytes = 0): void {
    const link = this.links[0]
    if (!link || link.queuedBytes > QUEUE_LIMIT_BYTES * (urgent ? 2 : 1)) return
    this.traffic.eventsOut += events
    this.traffic.bytesOut += frame.length
    this.traffic.controlBytesOut += frame.length - recordBytes
    link.send(frame, urgent)
  }
}

/** Stands between a hub and a leaf that is not trusted with everything. */
export interface Warden {
  readonly holder: Principal
  /** The leaf's message as the hub may act on it, if at all. `filtersHeld` is how many the leaf has here already. */
  screen(message: Message, filtersHeld: number): Message | undefined
  /** The leaf's events that it may publish. */
  sift(block: Block): Block
  /** The leaf's request as it may go on. Throws if it may not. */
  guard(request: Request): Request
  /** Throws if the leaf may not serve the request. */
  checkOnward(request: Request): void
}

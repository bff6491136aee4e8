import { compileFilter, type Filter } from '../filters/filter.js'
import { FilterIndex } from '../filters/matching/filter-index.js'
import { ANY_TYPE, isReservedType } from '../protocol/names.js'
import type { WantedFields } from '../protocol/quick-json/gleaning.js'
import { Cover } from './cover.js'
import type { Neighbour } from './neighbour.js'
import { type Recipient, Subscriber } from './recipient.js'

/** How many filters new covers take in, all together, before other work has its turn. */
const LOADS_PER_SLICE = 500
/** So many filters on `*` also cover those on single types. Each costs a place in every type's forest. */
const LENT_LIMIT = 8

/**
 * Whose filters a neighbour is asked for. Peers and the hub are asked for those of subscribers and leaves ('up'). A
 * leaf is asked for all but its own, so leaves that want nothing of the type share one cover ('down').
 */
export type Audience = 'up' | 'down' | Neighbour

function hears(audience: Audience, recipient: Recipient): boolean {
  if (recipient instanceof Subscriber) return !recipient.isLocal
  return audience === 'up' ? (recipient as Neighbour).role === 'leaf' : audience !== recipient
}

/** All who want one type. */
export class Demand {
  readonly type: string
  readonly index = new FilterIndex<Recipient>()
  readonly subscribers = new Set<Subscriber>()
  readonly localSubscribers = new Set<Subscriber>()
  readonly neighbours = new Set<Neighbour>()
  readonly covers = new Map<Audience, Cover>()
  /** When the earliest of its subscribers started, on the router's stopwatch. A log found later is read from then. */
  wantedSinceMs = Number.POSITIVE_INFINITY
  /** The matcher's, with the fields of this index and of `*` that it was made for. */
  fields: { own: unknown; other: unknown; wanted: WantedFields } | undefined

  constructor(type: string) {
    this.type = type
  }

  /** Undefined where nobody wants the type that this neighbour could serve. */
  audienceOf(neighbour: Neighbour): Audience | undefined {
    const wants = this.neighbours.has(neighbour) || neighbour.wishes.has(ANY_TYPE)
    const audience = neighbour.role !== 'leaf' ? 'up' : wants ? neighbour : 'down'
    if (this.subscribers.size > 0) return audience
    for (const other of this.neighbours) if (hears(audience, other)) return audience
  }
}

/** Every filter that this broker holds, its own subscribers' and its neighbours': indexed for matching, and covered. */
export class Interest {
  readonly demands = new Map<string, Demand>()
  /** Counts changes. Feeds are said to be complete for a revision, and announcements are numbered by it. */
  revision = 0
  /** Types that have gained or lost a subscriber's or a neighbour's wish since they were last announced. */
  readonly changedTypes = new Set<string>()
  readonly subscribedTypes = new Set<string>()
  private readonly changedCovers = new Set<Cover>()
  private lent: { filter: Filter; recipient: Recipient }[] = []

  addSubscriber(subscriber: Subscriber, filter: Filter): void {
    for (const type of subscriber.types) {
      const demand = this.demandOf(type)
      if (subscriber.isLocal) demand.localSubscribers.add(subscriber)
      else if (demand.subscribers.add(subscriber).size === 1) this.changedTypes.add(type)
      if (!subscriber.isLocal) this.subscribedTypes.add(type)
      this.addFilter(type, filter, subscriber)
    }
  }

  removeSubscriber(subscriber: Subscriber): void {
    const filter = compileFilter(subscriber.filter)
    for (const type of subscriber.types) {
      const demand = this.demands.get(type)!
      this.removeFilter(type, filter, subscriber)
      demand.subscribers.delete(subscriber)
      demand.localSubscribers.delete(subscriber)
      if (demand.subscribers.size > 0) continue
      demand.wantedSinceMs = Number.POSITIVE_INFINITY
      this.subscribedTypes.delete(type)
      this.changedTypes.add(type)
    }
  }

  addWish(type: string, neighbour: Neighbour): void {
    this.demandOf(type).neighbours.add(neighbour)
    // Its filters on `*` are lent to every type, and must not come back to it in a cover that leaves share.
    for (const changed of type === ANY_TYPE ? this.demands.keys() : [type]) this.changedTypes.add(changed)
    this.revision++
  }

  removeWish(type: string, neighbour: Neighbour): void {
    this.demands.get(type)!.neighbours.delete(neighbour)
    this.changedTypes.add(type)
  }

  addFilter(type: string, filter: Filter, recipient: Recipient): void {
    const demand = this.demands.get(type)!
    const lends = type === ANY_TYPE && this.lent.length < LENT_LIMIT
    if (lends) this.lent.push({ filter, recipient })
    demand.index.add(filter, recipient)
    for (const cover of this.touch(demand, recipient, lends)) cover.forest.add(filter)
    this.revision++
  }

  removeFilter(type: string, filter: Filter, recipient: Recipient): void {
    const demand = this.demands.get(type)!
    const loan =
      type === ANY_TYPE && this.lent.find((lent) => lent.recipient === recipient && lent.filter.text === filter.text)
    if (loan) this.lent = this.lent.filter((lent) => lent !== loan)
    demand.index.remove(filter, recipient)
    for (const cover of this.touch(demand, recipient, Boolean(loan))) cover.remove(filter)
  }

  /** Does a slice of the covering work. */
  settleCovers(): void {
    let loads = LOADS_PER_SLICE
    for (const cover of this.changedCovers) {
      const wasWhole = cover.whole
      if (!wasWhole) loads -= cover.load(loads)
      if (cover.work()) continue
      this.changedCovers.delete(cover)
      if (!wasWhole) this.changedTypes.add(cover.demand.type)
    }
  }

  get settling(): boolean {
    return this.changedCovers.size > 0
  }

  /** If the cover is not whole yet, its type counts as changed once it is. */
  coverOf(demand: Demand, audience: Audience): Cover {
    const known = demand.covers.get(audience)
    if (known) return known
    const lent = borrows(demand) ? this.lent.filter(({ recipient }) => hears(audience, recipient)) : []
    const members = lent.map(({ filter }) => filter.text)
    for (const { filter } of demand.subscribers) members.push(filter)
    for (const neighbour of demand.neighbours) {
      if (!hears(audience, neighbour)) continue
      for (const text of neighbour.wishes.get(demand.type)!.filters.keys()) members.push(text)
    }
    const cover = new Cover(demand, audience, members)
    cover.load(LOADS_PER_SLICE)
    if (cover.work()) this.changedCovers.add(cover)
    demand.covers.set(audience, cover)
    return cover
  }

  /** Lets go of what nobody uses of a type. The upward cover is kept current even with nobody to hear it. */
  tidy(type: string): void {
    const demand = this.demands.get(type)
    if (!demand) return
    if (demand.subscribers.size + demand.localSubscribers.size + demand.neighbours.size === 0) this.demands.delete(type)
    for (const cover of demand.covers.values()) {
      if (cover.audience !== 'up' && cover.whole && cover.announcers.size === 0) demand.covers.delete(cover.audience)
    }
  }

  /** How many filters this broker asks of its peers or its hub. */
  get announcedCount(): number {
    const lent = new Set(this.lent.map(({ filter }) => filter.text))
    let count = 0
    for (const demand of this.demands.values()) {
      const { forest } = demand.covers.get('up')!
      count += forest.announcedCount
      if (lent.size > 0 && borrows(demand)) for (const text of forest.announced()) if (lent.has(text)) count--
    }
    return count
  }

  private demandOf(type: string): Demand {
    let demand = this.demands.get(type)
    if (!demand) {
      demand = new Demand(type)
      this.demands.set(type, demand)
      this.coverOf(demand, 'up')
    }
    return demand
  }

  /** The covers that hold this recipient's filters of a type, now marked as changed. */
  private touch(demand: Demand, recipient: Recipient, lent: boolean): Cover[] {
    const covers: Cover[] = []
    for (const holder of lent ? [demand, ...[...this.demands.values()].filter(borrows)] : [demand]) {
      for (const cover of holder.covers.values()) {
        if (!hears(cover.audience, recipient)) continue
        this.changedCovers.add(cover)
        covers.push(cover)
      }
    }
    return covers
  }
}

function borrows({ type }: Demand): boolean {
  return type !== ANY_TYPE && !isReservedType(type)
}

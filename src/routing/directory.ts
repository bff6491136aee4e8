import type { EntryUpdate } from '../protocol/link-messages.js'
import { ANY_TYPE, isReservedType } from '../protocol/names.js'
import { claimedQuery } from '../protocol/queries.js'
import { type ClaimChanges, ClaimList } from './claim-list.js'
import type { Role } from './links.js'
import type { Neighbour } from './neighbour.js'
import { HOP_LIMIT } from './switchboard.js'

/** One broker and its log, as one neighbour lists it. */
export class Entry {
  readonly name: string
  readonly listing: Listing | undefined
  /** Its advertisements in the order heard, so that a neighbour can be told just the new ones. */
  readonly types: string[] = []
  logId = ''
  /** When it, or a leaf above it, last found a hub. Of two hubs that list it, the later is right. */
  attachment = 0
  hops = 0
  listedReachable = true
  isBare = false
  readonly claims = new ClaimList()
  private readonly offered = new Set<string>()

  constructor(name: string, listing?: Listing) {
    this.name = name
    this.listing = listing
  }

  /** The neighbour through which it is reached, while the channel to that neighbour is open. */
  get via(): Neighbour | undefined {
    return this.listing?.neighbour?.greeted ? this.listing.neighbour : undefined
  }

  get reachable(): boolean {
    return !this.listing || (this.listedReachable && this.via !== undefined)
  }

  /** Returns the subscription types, `*` included, that this makes worth asking for. */
  advertise(types: Iterable<string>): string[] {
    const fresh: string[] = []
    for (const type of types) {
      if (this.offered.has(type)) continue
      this.types.push(type)
      for (const wanted of isReservedType(type) ? [type] : [type, ANY_TYPE]) {
        if (!this.offered.has(wanted)) fresh.push(wanted)
        this.offered.add(wanted)
      }
    }
    return fresh
  }

  /** Without its types and names, for a leaf that wants none of them and may have no right to them. */
  bare(): Entry {
    const { logId, attachment, hops, listedReachable } = this
    return Object.assign(new Entry(this.name, this.listing), { logId, attachment, hops, listedReachable, isBare: true })
  }

  /** Whether `other` is older news of the same log, as it can be where it came by another way. */
  supersedes(other: Entry): boolean {
    const longer = this.logId === other.logId && this.types.length > other.types.length
    return longer && other.types.every((type) => this.offers(type))
  }

  offers(wanted: string): boolean {
    return this.offered.has(wanted)
  }

  offersAny(wanted: ReadonlySet<string> | ReadonlyMap<string, unknown>): boolean {
    const [few, many] = wanted.size < this.offered.size ? [wanted, this.offered] : [this.offered, wanted]
    for (const type of few.keys()) if (many.has(type)) return true
    return false
  }

  /** Split horizon: a leaf hears of all but its own, and a peer or the hub only of this broker and its leaves. */
  visibleTo({ name, role }: Neighbour): boolean {
    return !this.listing || (this.listing.name !== name && (role === 'leaf' || this.listing.role === 'leaf'))
  }
}

/** What one neighbour has listed. It outlives the channel, so that a broker out of reach keeps its names. */
interface Listing {
  readonly name: string
  readonly role: Role
  readonly entries: Map<string, Entry>
  neighbour?: Neighbour
}

/** What a neighbour has been told of one broker. */
export interface Told extends Pick<Entry, 'attachment' | 'reachable'> {
  entry: Entry
  typeCount: number
  claimChanges: ClaimChanges
  claimChangeCount: number
}

/** The brokers that this one knows of, and the best way to each. */
export class Directory {
  readonly own: Entry
  readonly routes = new Map<string, Entry>()
  private readonly listings = new Map<string, Listing>()
  private readonly candidates = new Map<string, Set<Entry>>()
  private readonly changed: (name: string) => void

  constructor(name: string, logId: string, changed: (name: string) => void) {
    this.own = new Entry(name)
    this.own.logId = logId
    this.routes.set(name, this.own)
    this.changed = changed
  }

  /** Replaces all that the neighbour listed before. Like `update`, returns the types that it now offers. */
  greet(neighbour: Neighbour, updates: EntryUpdate[]): string[] {
    const { name, role } = neighbour
    const stale = [...this.listings.values()].filter(
      (old) => old.name === name || (role === 'hub' && old.role === role),
    )
    this.listings.set(name, { name, role, entries: new Map(), neighbour })
    const offered = this.update(neighbour, updates, [])
    for (const listing of stale) {
      if (listing.name !== name) this.listings.delete(listing.name)
      for (const entry of listing.entries.values()) this.remove(entry)
    }
    return offered
  }

  update(neighbour: Neighbour, updates: EntryUpdate[], removed: string[]): string[] {
    const listing = this.listings.get(neighbour.name)!
    const offered: string[][] = []
    for (const update of updates) {
      if (update.name === this.own.name) continue
      const old = listing.entries.get(update.name)
      const entry = old && !update.fresh ? old : new Entry(update.name, listing)
      entry.logId = update.logId
      entry.attachment = update.attachment
      entry.hops = update.hops + 1
      entry.listedReachable = update.reachable && entry.hops < HOP_LIMIT
      for (const [claim, madeAt] of update.claims ?? []) entry.claims.apply(claim, madeAt)
      offered.push(entry.advertise(update.types))
      const candidates = this.candidates.get(entry.name) ?? new Set()
      if (old) candidates.delete(old)
      this.candidates.set(entry.name, candidates.add(entry))
      listing.entries.set(entry.name, entry)
      this.choose(entry.name)
    }
    for (const name of removed) if (listing.entries.has(name)) this.remove(listing.entries.get(name)!)
    return offered.flat()
  }

  /** The channel to the neighbour has closed, or is starting again. */
  lose(neighbour: Neighbour): void {
    const listing = this.listings.get(neighbour.name)
    if (listing?.neighbour !== neighbour) return
    listing.neighbour = undefined
    for (const name of listing.entries.keys()) this.choose(name)
  }

  forget(name: string): void {
    for (const entry of this.candidates.get(name) ?? []) if (!entry.reachable) this.remove(entry)
    if (this.listings.get(name)?.entries.size === 0) this.listings.delete(name)
  }

  /** The holders of a claim, the rightful one first: that is the one that made it first. */
  claimants(claim: string): Entry[] {
    const holders = [...this.routes.values()].filter(({ claims }) => claims.has(claim))
    return holders.sort((a, b) => a.claims.get(claim)! - b.claims.get(claim)! || (a.name < b.name ? -1 : 1))
  }

  /** What the neighbour does not know yet about these brokers. It then counts as told. */
  news(neighbour: Neighbour, names: Iterable<string>): { entries: EntryUpdate[]; removed: string[] } {
    const entries: EntryUpdate[] = []
    const removed: string[] = []
    for (const name of names) {
      const entry = this.routes.get(name)
      const told = neighbour.told.get(name)
      if (!entry?.visibleTo(neighbour)) {
        if (neighbour.told.delete(name)) removed.push(name)
      } else if ((told && !told.entry.isBare) || neighbour.role !== 'leaf' || entry.offersAny(neighbour.wishes)) {
        const stands = told?.entry === entry && told.claimChanges === entry.claims.changes
        const update = this.tell(neighbour, entry, stands ? told : undefined)
        if (update) entries.push(update)
      } else if (
        (told || neighbour.sought.has(name)) &&
        (told?.entry.logId !== entry.logId || told.reachable !== entry.reachable)
      ) {
        entries.push(this.tell(neighbour, entry.bare(), undefined)!)
      }
    }
    return { entries, removed }
  }

  private tell(neighbour: Neighbour, entry: Entry, told: Told | undefined): EntryUpdate | undefined {
    const { name, logId, hops, reachable, claims } = entry
    const attachment = neighbour.role === 'hub' ? Math.max(entry.attachment, this.own.attachment) : entry.attachment
    const types = entry.types.slice(told?.typeCount)
    const changed = told ? claims.changes.slice(told.claimChangeCount) : claims
    // A leaf asks its hub where a name lives, but its queries must hear that a type which they read is a query's results.
    const newClaims = [...changed].filter(([claim]) => neighbour.role !== 'leaf' || claimedQuery(claim) !== undefined)
    const counts = { typeCount: entry.types.length, claimChangeCount: claims.changes.length }
    neighbour.told.set(name, { entry, attachment, reachable, claimChanges: claims.changes, ...counts })
    if (told?.reachable === reachable && told.attachment === attachment && types.length + newClaims.length === 0) return
    return { name, logId, attachment, hops, reachable, fresh: told ? undefined : true, types, claims: newClaims }
  }

  private remove(entry: Entry): void {
    entry.listing!.entries.delete(entry.name)
    this.candidates.get(entry.name)?.delete(entry)
    this.choose(entry.name)
  }

  private choose(name: string): void {
    const [best] = [...(this.candidates.get(name) ?? [])].sort(
      (a, b) => Number(b.reachable) - Number(a.reachable) || b.attachment - a.attachment || a.hops - b.hops,
    )
    if (best) {
      this.routes.set(name, best)
    } else {
      this.routes.delete(name)
      this.candidates.delete(name)
    }
    this.changed(name)
  }
}

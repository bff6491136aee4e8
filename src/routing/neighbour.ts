import { Block } from '../protocol/block.js'
import { Circuits, type Open, RELAYED_LIMIT_BYTES } from '../protocol/circuits.js'
import type { EntryUpdate, MessageOf } from '../protocol/link-messages.js'
import { ANY_TYPE, isReservedType } from '../protocol/names.js'
import type { Place, Span } from '../protocol/position.js'
import { Announcer } from './announcer.js'
import type { Channel } from './channel.js'
import type { Chores } from './chores.js'
import type { Told } from './directory.js'
import type { Feed } from './feed.js'
import type { Interest } from './interest.js'
import type { Role, Warden } from './links.js'
import { partsOf } from './listing-parts.js'
import { Recipient } from './recipient.js'
import { type Subscribers, sizeOf } from './subscribers.js'
import type { Switchboard } from './switchboard.js'
import type { Tap } from './tap.js'
import { Wishes } from './wishes.js'

export interface NeighbourContext {
  readonly epoch: string
  readonly interest: Interest
  readonly chores: Chores
  readonly switchboard: Switchboard
  readonly subscribers: Subscribers
}

/** A version of the neighbour's interest, and the revision here that took it in. */
interface Ask {
  version: number
  revision: number
}

/** A broker with which this one has a channel: it is asked for events, and it is a recipient for those that it asks for. */
export class Neighbour extends Recipient {
  readonly name: string
  readonly role: Role
  readonly channel: Channel
  readonly circuits: Circuits
  readonly announcer: Announcer
  readonly wishes: Wishes
  readonly warden: Warden | undefined
  readonly told = new Map<string, Told>()
  /** The logs that a leaf has asked to be told of, or that the hub has been asked for. */
  sought = new Set<string>()
  /** The parts of a long listing that have come so far. */
  readonly gathered: EntryUpdate[][] = []
  /** Whether its greeting has come in this generation of the channel. Nothing is asked of it before. */
  greeted = false
  /** Counts changes in which types it wants and has sent filters for. */
  typeChanges = 0
  /** A leaf is told only of the logs that offer what it wants, so a new wish calls for a look at all of them. */
  wantsListing = false
  private readonly context: NeighbourContext
  private readonly reported = new Map<string, Place>()
  private latest: Ask | undefined
  /** Each feed, and the directory, confirms the version that it has been waiting for before it takes on a later one. */
  private readonly unconfirmed = new Map<Feed | 'directory', Ask>()

  constructor(channel: Channel, role: Role, context: NeighbourContext, accept: Open) {
    super()
    this.name = channel.name
    this.role = role
    this.channel = channel
    this.context = context
    this.warden = context.switchboard.adjacencies.get(this.name)?.links[0]?.warden
    this.circuits = new Circuits(
      (message, block) => channel.send(message, block, RELAYED_LIMIT_BYTES),
      (request, caller) => accept(this.warden?.guard(request) ?? request, caller),
    )
    this.announcer = new Announcer(this, context.interest, context.epoch)
    this.wishes = new Wishes(this, context.interest, context.chores)
  }

  override get windowBytes(): number {
    return this.channel.windowBytes
  }

  hasRoom(): boolean {
    return this.channel.hasRoom
  }

  override hasRoomForBacklog(): boolean {
    return this.channel.inWindow
  }

  deliver(log: string, span: Span, block: Block, picks: number[]): void {
    this.reported.set(log, { epoch: span.epoch, position: span.to })
    if (this.channel.hasRoom) this.context.switchboard.share(this.channel, log, span, block, picks)
    else this.channel.send({ kind: 'events', log, span }, block.select(picks))
  }

  override flush(): void {
    this.context.switchboard.flush()
  }

  takes(type: string): boolean {
    return this.wishes.has(type) || (this.wishes.has(ANY_TYPE) && !isReservedType(type))
  }

  wantedTypes(): readonly string[] {
    return [...this.wishes.keys()]
  }

  list(listing: MessageOf<'greeting' | 'directory'>): void {
    for (const part of partsOf(listing)) this.channel.send(part)
  }

  /** Takes these in place of the logs that were sought, and returns whether they differ. */
  seek(logs: readonly string[]): boolean {
    const before = this.sought
    this.sought = new Set(logs)
    return this.sought.size !== before.size || logs.some((log) => !before.has(log))
  }

  wholeOf(lastPart: EntryUpdate[]): EntryUpdate[] {
    return [...this.gathered.splice(0), lastPart].flat()
  }

  /** Counts a leaf's wish or filter against its share of memory. Throws if it has no room for one more. */
  charge(type: string, filter: string, step: 1 | -1): void {
    if (!this.warden) return
    const { subscribers } = this.context
    const sizeBytes = sizeOf({ types: [type], filter })
    if (step > 0) subscribers.checkMemory(this.warden.holder, sizeBytes)
    subscribers.memory.count(this.warden.holder.id, step * sizeBytes)
  }

  /** The revision for which it has listed every log beyond it that offers a wanted type. */
  listedRevision(announcedRevision: number): number {
    const { listed, version } = this.announcer
    if (!this.greeted) return 0
    return listed >= version ? announcedRevision : listed
  }

  /** Whether this broker has, and passes on toward the log, all the neighbour's filters that concern it. */
  mayRead({ route }: Tap): boolean {
    return route?.visibleTo(this) === true && !route.offersAny(this.wishes.unfilled)
  }

  receiveInterest(message: MessageOf<'interest'>): void {
    const typesChanged = this.wishes.apply(message)
    const feeds = [...(this.feeds?.values() ?? [])]
    if (typesChanged) {
      this.typeChanges++
      this.wantsListing = this.role === 'leaf'
      for (const feed of feeds) this.review(feed)
    }
    if (message.version !== undefined) {
      this.latest = { version: message.version, revision: this.context.interest.revision }
      for (const key of ['directory' as const, ...feeds])
        if (!this.unconfirmed.has(key)) this.unconfirmed.set(key, this.latest)
    }
  }

  follow(tap: Tap, { log, id, start }: MessageOf<'follow'>): void {
    this.unfollow(tap)
    this.channel.send({ kind: 'following', log, id })
    const feed = tap.addFeed(this, start, this.context.interest.revision)
    feed.open = this.mayRead(tap)
    tap.settle(feed)
    this.report(feed)
    if (feed.place) this.reported.set(log, feed.place)
  }

  unfollow(tap: Tap): void {
    const feed = this.feeds?.get(tap)
    if (!feed) return
    tap.removeFeed(feed)
    this.unconfirmed.delete(feed)
    this.reported.delete(tap.name)
  }

  /** Makes the feed wait, or go on, as `mayRead` now says. */
  review(feed: Feed): void {
    const { tap } = feed
    if (feed.open === this.mayRead(tap)) return
    if (feed.live) tap.detach(this, tap.place!)
    feed.open = !feed.open
    feed.required = ++this.context.interest.revision
    tap.settle(feed)
  }

  /** Says how far a feed has got with nothing matching, so that retention raises no false gap. */
  report({ tap, place, live }: Feed, leastPositions = 1): void {
    const reported = this.reported.get(tap.name)
    if (!place || !(live || reported)) return
    const { epoch, position } = place
    if (reported?.epoch === epoch && position - reported.position < leastPositions) return
    this.deliver(tap.name, { epoch, after: position, to: position, more: live ? undefined : true }, Block.empty, [])
    this.flush()
  }

  /** Confirms what has become complete. `listed` is the revision for which the logs beyond have been listed. */
  confirm(listed: number): void {
    if (this.unconfirmed.size === 0) return
    let confirms: Map<Ask, MessageOf<'confirm'>> | undefined
    for (const [key, ask] of this.unconfirmed) {
      if (key === 'directory' ? listed < ask.revision : !secure(key, ask.revision)) continue
      confirms ??= new Map()
      const confirm = confirms.get(ask) ?? { kind: 'confirm', version: ask.version, logs: [], listed: false }
      confirms.set(ask, confirm)
      if (key === 'directory') confirm.listed = true
      else {
        // What the feed has passed over in silence was not matched against this version.
        this.report(key)
        confirm.logs.push(key.tap.name)
      }
      if (ask === this.latest) this.unconfirmed.delete(key)
      else this.unconfirmed.set(key, this.latest!)
    }
    if (!confirms) return
    for (const confirm of confirms.values()) this.channel.send(confirm)
    if ([...confirms.keys()].some((ask) => ask !== this.latest)) this.confirm(listed)
  }

  /** Drops all that belongs to one generation of the channel. Its filters stay. */
  reset(): void {
    this.greeted = false
    for (const tap of [...(this.feeds?.keys() ?? [])]) this.unfollow(tap)
    this.unconfirmed.clear()
    this.told.clear()
    this.sought.clear()
    this.gathered.length = 0
    this.circuits.closeAll({ code: 'unreachable', message: `The way through the broker "${this.name}" was broken.` })
  }
}

/** Makes sure, if that can be done now, that all that the feed sends from here on is complete for the revision. */
function secure(feed: Feed, revision: number): boolean {
  if (feed.live ? feed.tap.complete < revision : feed.reading) return false
  if (!feed.live) feed.required = Math.max(feed.required, revision)
  return true
}

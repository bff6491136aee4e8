import { type Clock, coalesced, stopwatch } from '../protocol/clock.js'
import { type Progress, SOUGHT_LIMIT } from '../protocol/link-messages.js'
import { nameSchema } from '../protocol/names.js'
import { logIdOf, type Place } from '../protocol/position.js'
import { CatchUp } from './catch-up.js'
import type { Channel, ChannelListener } from './channel.js'
import { Chores } from './chores.js'
import { Claims } from './claims.js'
import { Directory } from './directory.js'
import { receiveFrom } from './inbound.js'
import { Interest } from './interest.js'
import { Introductions } from './introductions.js'
import type { Role } from './links.js'
import { ListedRevisions } from './listed-revisions.js'
import { LogReader } from './log-reader.js'
import { Neighbour } from './neighbour.js'
import type { OriginLog } from './origin-log.js'
import type { Recipient, Resumption, Subscriber } from './recipient.js'
import { Services } from './services.js'
import { Subscribers } from './subscribers.js'
import { Switchboard } from './switchboard.js'
import type { Tap } from './tap.js'
import { Taps } from './taps.js'

export const TICK_MS = 250
const TICKS_PER_REPORT = 20
/** Between reports by the clock, a feed that nothing matches still says where it is after so many events. */
const POSITIONS_PER_REPORT = 1000

export interface RouterOptions {
  name: string
  log: OriginLog
  clock: Clock
  random: () => number
  /** The most that this process's heap can hold. */
  heapBytes?: number
  fault(from: string, error: unknown): void
}

/**
 * Joins the parts of routing. An event's way is: `committed` at its origin, `Tap.advance`, `Neighbour.deliver`, the
 * switchboards between, `Taps.receive` and `Tap.advance` again, and then `Subscriber.deliver`.
 */
export class Router {
  readonly name: string
  readonly epoch: string
  readonly log: OriginLog
  readonly clock: Clock
  readonly nowMs: () => number
  readonly interest = new Interest()
  readonly chores = new Chores()
  readonly directory: Directory
  readonly switchboard: Switchboard
  readonly reader: LogReader = new LogReader(this)
  readonly taps: Taps = new Taps(this)
  readonly subscribers: Subscribers
  readonly services: Services = new Services(this)
  readonly introductions: Introductions = new Introductions(this)
  readonly claims: Claims
  /** Has `step` run soon. */
  readonly schedule: () => void
  /** Told the name of a broker whose reachability, types or claims may have changed. */
  readonly onRoute = new Set<(name: string) => void>()
  /** Told the name of a broker that is gone for good, and the last place that was heard of in its log. */
  readonly onForget = new Set<(name: string, end: Place | undefined) => void>()
  /** How far the queries here that publish these types have got. */
  heldBack: (types: readonly string[]) => Progress['held'] = () => []
  /** A broker has come back with a new log, and this is the last place that was heard of in its old one. */
  readonly onReplace = new Set<(name: string, end: Place) => void>()
  announcedRevision = 0
  private readonly catchUp: CatchUp = new CatchUp(this)
  private readonly byName = new Map<string, Neighbour>()
  private readonly changedRoutes = new Set<string>()
  private readonly attended = new Set<Tap>()
  /** Taps whose read failed. They try again at the next tick, or when their route changes. */
  private readonly resting = new Set<Tap>()
  private claimsChanged = false
  private ticks = 0
  private stopped = false

  constructor({ name, log, clock, random, heapBytes, fault }: RouterOptions) {
    this.subscribers = new Subscribers(this, heapBytes ?? Number.POSITIVE_INFINITY)
    this.name = name
    this.epoch = log.epoch
    this.log = log
    this.clock = clock
    this.nowMs = stopwatch(clock)
    this.schedule = coalesced(clock, () => this.step())
    this.directory = new Directory(name, logIdOf(log.epoch), (changed) => this.routeChanged(changed))
    this.switchboard = new Switchboard({ name, clock, random, fault, opened: (...both) => this.opened(...both) })
    this.claims = new Claims(this)
    this.directory.own.advertise(log.types)
    const own = this.taps.tapOf(name)
    own.place = { epoch: log.epoch, position: log.head }
    own.behindSinceMs = Number.POSITIVE_INFINITY
    log.listen({
      advertise: (types) => {
        this.directory.own.advertise(types)
        this.ownChanged()
      },
      committed: (block) => own.advance({ epoch: log.epoch, after: own.place!.position, to: log.head, block }),
      servesCrowd: () => own.servesCrowd,
    })
  }

  /** Throws if the filter is wrong. The subscriber's `started` is called once it is live. */
  subscribe(subscriber: Subscriber, options: Resumption = {}): void {
    this.subscribers.add(subscriber, options)
    this.schedule()
  }

  unsubscribe(subscribers: Iterable<Subscriber>): void {
    this.subscribers.remove(subscribers)
    this.schedule()
  }

  /** The recipient has room again. */
  resume(recipient: Recipient): void {
    for (const feed of [...(recipient.feeds?.values() ?? [])]) feed.tap.settle(feed)
  }

  /** Drops all that is known of a broker that is gone for good, here and at every broker in reach. */
  forget(name: string, from?: Neighbour): void {
    if (this.directory.routes.get(name)?.reachable) return
    for (const neighbour of this.byName.values()) {
      const onward = neighbour !== from && (neighbour.role === 'leaf' || (from?.role ?? 'leaf') === 'leaf')
      if (onward) neighbour.channel.send({ kind: 'forget', name })
    }
    const end = this.taps.get(name)?.place
    this.directory.forget(name)
    this.taps.retire(name)
    this.switchboard.adjacencies.delete(name)
    for (const listener of this.onForget) listener(name, end)
  }

  replaced(name: string, end: Place): void {
    for (const listener of this.onReplace) listener(name, end)
  }

  tick(): void {
    this.switchboard.tick()
    for (const tap of this.resting) this.attend(tap)
    this.resting.clear()
    const reportAll = ++this.ticks % TICKS_PER_REPORT === 0
    for (const neighbour of this.byName.values()) {
      if (!neighbour.hasRoom()) continue
      for (const feed of neighbour.feeds?.values() ?? []) neighbour.report(feed, reportAll ? 1 : POSITIONS_PER_REPORT)
    }
    if (reportAll) this.taps.dropUnneeded()
    if (reportAll) this.seekUnlisted()
    if (this.claimsChanged) this.claims.reportConflicts()
    this.claimsChanged = false
    if (this.subscribers.waiting) this.schedule()
  }

  stop(): void {
    this.stopped = true
  }

  neighbours(): Iterable<Neighbour> {
    return this.byName.values()
  }

  neighbour(name: string): Neighbour | undefined {
    return this.byName.get(name)
  }

  hub(): Neighbour | undefined {
    for (const neighbour of this.byName.values()) if (neighbour.role === 'hub' && neighbour.greeted) return neighbour
  }

  attend(tap: Tap): void {
    this.attended.add(tap)
    this.schedule()
  }

  finished(tap: Tap, error?: unknown): void {
    if (error) this.resting.add(tap)
    this.attend(tap)
  }

  ownChanged(): void {
    this.routeChanged(this.name)
  }

  listedRevision(): number {
    return new ListedRevisions(this.neighbours(), this.announcedRevision).for()
  }

  /** Sends each neighbour the changes in the directory and in this broker's interest. */
  announce(): void {
    const { interest, directory, changedRoutes } = this
    interest.settleCovers()
    for (const neighbour of this.byName.values()) {
      if (neighbour.wantsListing || changedRoutes.size > 0) {
        const news = directory.news(neighbour, neighbour.wantsListing ? directory.routes.keys() : changedRoutes)
        neighbour.wantsListing = false
        if (news.entries.length + news.removed.length > 0) neighbour.list({ kind: 'directory', ...news })
      }
      neighbour.announcer.announce(interest.changedTypes)
    }
    this.taps.tapWanted(interest.changedTypes.size > 0 ? directory.routes.keys() : changedRoutes)
    for (const type of interest.changedTypes) interest.tidy(type)
    interest.changedTypes.clear()
    changedRoutes.clear()
    if (this.announcedRevision === interest.revision) return
    this.announcedRevision = interest.revision
    for (const tap of this.taps.values()) if (tap.following) tap.changed()
  }

  /** All that need not happen per event is gathered here, and done once for whatever came in meanwhile. */
  private step(): void {
    if (this.stopped) return
    const choresRemain = this.chores.work()
    this.announce()
    const attended = [...this.attended].filter((tap) => !this.resting.has(tap))
    this.attended.clear()
    for (const tap of attended) {
      this.taps.follow(tap)
      this.catchUp.serve(tap)
    }
    const listed = new ListedRevisions(this.neighbours(), this.announcedRevision)
    for (const neighbour of this.byName.values()) neighbour.confirm(listed.for(neighbour))
    this.subscribers.admit()
    this.introductions.check()
    if (choresRemain || this.interest.settling) this.schedule()
  }

  /** A log's successor may offer nothing that a leaf wants. Were the leaf not told of it, its queries would wait on. */
  private seekUnlisted(): void {
    const hub = this.hub()
    if (!hub) return
    const below = [...this.byName.values()].flatMap((leaf) => (leaf === hub ? [] : [...leaf.sought]))
    // A client's cursor may hold any text for a name.
    const isUnlisted = (name: string) => !this.directory.routes.has(name) && nameSchema.safeParse(name).success
    const logs = [...new Set([...this.taps.keys(), ...below])].filter(isUnlisted).slice(0, SOUGHT_LIMIT)
    if (hub.seek(logs)) hub.channel.send({ kind: 'seek', logs })
  }

  private routeChanged(name: string): void {
    this.changedRoutes.add(name)
    this.claimsChanged = true
    this.resting.delete(this.taps.get(name)!)
    this.taps.routeChanged(name)
    this.subscribers.unknownLogs.routeChanged(name)
    for (const listener of this.onRoute) listener(name)
    this.schedule()
  }

  private opened(channel: Channel, role: Role): ChannelListener {
    const neighbour: Neighbour = new Neighbour(channel, role, this, (request, caller) =>
      this.services.accept(request, caller, neighbour, between),
    )
    const between = {
      ...this.claims.servicesFor(neighbour),
      ...this.reader.servicesFor(neighbour),
      introduce: this.introductions.service,
    }
    this.byName.set(neighbour.name, neighbour)
    if (role === 'hub') this.directory.own.attachment = Math.max(this.directory.own.attachment + 1, this.clock.now())
    const reset = (): void => {
      neighbour.reset()
      this.directory.lose(neighbour)
      this.schedule()
    }
    return {
      restarted: () => {
        reset()
        const { entries } = this.directory.news(neighbour, this.directory.routes.keys())
        neighbour.list({ kind: 'greeting', entries, held: neighbour.wishes.held })
      },
      receive: (message, block) => {
        const { warden, wishes } = neighbour
        const allowed = warden ? warden.screen(message, wishes.filterCount) : message
        if (allowed) receiveFrom(this, neighbour, allowed, warden?.sift(block) ?? block)
      },
      drained: () => this.resume(neighbour),
      closed: () => {
        this.byName.delete(neighbour.name)
        reset()
        neighbour.announcer.close()
        neighbour.wishes.dropAll()
      },
    }
  }
}

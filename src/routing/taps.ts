import type { Block } from '../protocol/block.js'
import type { Clock } from '../protocol/clock.js'
import type { MessageOf } from '../protocol/link-messages.js'
import { logIdOf, type Place } from '../protocol/position.js'
import type { Directory } from './directory.js'
import type { LogReader } from './log-reader.js'
import { Neighbour } from './neighbour.js'
import { Subscriber } from './recipient.js'
import { Tap, type TapContext } from './tap.js'

export interface TapsContext extends TapContext {
  readonly directory: Directory
  readonly reader: LogReader
  readonly clock: Clock
  replaced(log: string, end: Place): void
}

/** Keeps a tap on each log that a subscriber here or a neighbour needs, following it by the directory's best way. */
export class Taps extends Map<string, Tap> {
  /** Subscribers with a `since`, which must also be given the history of each log that is found later. */
  readonly replaying = new Set<Subscriber>()
  /** By a broker's name, the last place seen of the log that it had before its present one. It outlasts the tap. */
  readonly endsOfOldLogs = new Map<string, Place>()
  private readonly context: TapsContext
  private lastFollowId = 0

  constructor(context: TapsContext) {
    super()
    this.context = context
  }

  tapOf(name: string): Tap {
    let tap = this.get(name)
    if (!tap) {
      tap = new Tap(name, this.context)
      tap.endOfOldLog = this.endsOfOldLogs.get(name)
      this.set(name, tap)
      this.routeChanged(name)
    }
    return tap
  }

  /** Taps the logs among these that offer a type which is subscribed to here. */
  tapWanted(names: Iterable<string>): void {
    const { directory, interest } = this.context
    for (const name of names) {
      if (!this.has(name) && directory.routes.get(name)?.offersAny(interest.subscribedTypes)) this.tapOf(name)
    }
  }

  routeChanged(name: string): void {
    const tap = this.get(name)
    if (!tap) return
    tap.route = this.context.directory.routes.get(name)
    if (tap.route && !tap.entry?.supersedes(tap.route)) tap.entry = tap.route
    const { following } = tap
    // A first request that crossed with news of a type may start past events that an older subscriber is owed.
    const startsLate = following && !tap.place && tap.wantedSinceMs < following.sinceMs
    if (startsLate || following?.via !== tap.route?.via) this.unfollow(tap)
    if (!tap.reachable) tap.fallBehind()
    for (const feed of [...tap.feeds]) if (feed.recipient instanceof Neighbour) feed.recipient.review(feed)
    this.context.attend(tap)
  }

  /** Call only when all changes of interest have been sent, since the request must follow them. */
  follow(tap: Tap): void {
    const via = tap.route?.via
    if (!via || tap.following) return
    const start = tap.place ?? this.firstStart(tap)
    if (!start) return
    const id = ++this.lastFollowId
    tap.following = { via, id, sinceMs: tap.wantedSinceMs, answered: false, confirmed: via.announcer.version }
    via.channel.send({ kind: 'follow', log: tap.name, id, start })
  }

  unfollow(tap: Tap): void {
    if (!tap.following) return
    const { via } = tap.following
    if (via.greeted) via.channel.send({ kind: 'unfollow', log: tap.name })
    tap.following = undefined
    tap.fallBehind()
    tap.changed()
    this.context.attend(tap)
  }

  answered(from: Neighbour, { log, id }: MessageOf<'following'>): void {
    const following = this.get(log)?.following
    if (following?.via === from && following.id === id) following.answered = true
  }

  confirmed(from: Neighbour, { logs, version }: MessageOf<'confirm'>): void {
    for (const log of logs) {
      const tap = this.get(log)
      if (tap?.following?.via !== from) continue
      tap.following.confirmed = Math.max(tap.following.confirmed, version)
      tap.changed()
    }
  }

  /** Returns the tap, if it had asked for these events. */
  receive(from: Neighbour, { log, span }: MessageOf<'events'>, block: Block): Tap | undefined {
    const tap = this.get(log)
    if (tap?.following?.via !== from || !tap.following.answered) return undefined
    if (tap.place && logIdOf(tap.place.epoch) !== logIdOf(span.epoch)) {
      this.endsOfOldLogs.set(log, tap.place)
      this.context.replaced(log, tap.place)
    }
    tap.advance({ ...span, block })
    return tap
  }

  dropUnneeded(): void {
    for (const tap of this.values()) {
      const needed = tap.feeds.size > 0 || tap.entry?.offersAny(this.context.interest.subscribedTypes)
      if (!needed && tap.route !== this.context.directory.own) this.drop(tap)
    }
  }

  /** Takes a forgotten log out of every subscriber's cursor. Those that are behind are told what they will never get. */
  retire(name: string): void {
    const tap = this.get(name)
    if (!tap || tap.reachable) return
    const recipients = new Set([...tap.feeds].map(({ recipient }) => recipient))
    for (const demand of this.context.interest.demands.values()) {
      if (tap.entry?.offers(demand.type)) for (const subscriber of demand.subscribers) recipients.add(subscriber)
    }
    this.drop(tap)
    for (const recipient of recipients) {
      if (recipient instanceof Neighbour) recipient.unfollow(tap)
      else if (recipient instanceof Subscriber) {
        recipient.feeds?.get(tap)?.abandon(this.context.clock.now(), this.context.nowMs())
        recipient.retired(name)
      }
    }
    for (const feed of [...tap.feeds]) tap.removeFeed(feed)
  }

  private drop(tap: Tap): void {
    this.unfollow(tap)
    this.delete(tap.name)
    tap.route = undefined
  }

  /** A log found late starts at its own stamp less the age of the oldest subscriber. Undefined while asking its clock. */
  private firstStart(tap: Tap): 'head' | { stamp: number } | undefined {
    for (const subscriber of this.replaying) {
      if (!tap.offersTo(subscriber) || subscriber.feeds?.has(tap)) continue
      tap.settle(tap.addFeed(subscriber, subscriber, this.context.announcedRevision))
    }
    const startedAtMs = tap.wantedSinceMs
    if (startedAtMs === Number.POSITIVE_INFINITY) return 'head'
    const stamp = tap.stampOf({ startedAtMs, since: undefined })
    if (stamp !== undefined) return { stamp }
    if (tap.reachable) this.context.reader.takeReading(tap)
    return undefined
  }
}

import type { Block } from '../protocol/block.js'
import { takesType } from '../protocol/names.js'
import type { Cursor, Span } from '../protocol/position.js'
import type { Askers } from '../protocol/principal.js'
import type { Feed } from './feed.js'
import type { Tap } from './tap.js'

/** Where matching events go: a subscriber at this broker, or a neighbour. */
export abstract class Recipient {
  /** A subscriber has a feed only on the logs where it lags. A neighbour has one on each log that it follows. */
  feeds: Map<Tap, Feed> | undefined = undefined
  /** The matcher's scratch space. */
  picks: number[] | undefined = undefined

  /** How much is worth reading for it at once. */
  get windowBytes(): number {
    return Number.POSITIVE_INFINITY
  }

  /** When this says no, the recipient falls behind, and is served from the log once `Router.resume` is called for it. */
  abstract hasRoom(log: string): boolean
  /** Whether to read the log back for it now. */
  hasRoomForBacklog(log: string): boolean {
    return this.hasRoom(log)
  }
  /** `picks` index the recipient's events in `block`. There may be none, when only its place has moved on. */
  abstract deliver(log: string, span: Span, block: Block, picks: number[]): void
  /** Called after all recipients have had a stretch, so that those on one connection can share a frame. */
  flush(): void {}
  abstract takes(type: string): boolean
  abstract wantedTypes(): readonly string[]
}

export interface SubscriberOptions {
  types: readonly string[]
  filter: string
  /** Where to go on from. Logs that it does not list start by `since` and `ageMs`. */
  cursor?: Cursor
  /** Replays from this stamp. With 0, all that is retained. */
  since?: number
  /** For how long the subscription has been live already, here or elsewhere. */
  ageMs?: number
  /** The stamp here at which a stored subscription first started. Its `ageMs` is only what the clock says. */
  startedAt?: number
}

export type Resumption = Pick<SubscriberOptions, 'cursor' | 'ageMs' | 'startedAt'>

/** What a subscriber stands for, and the grants under which it was made. */
export interface Maker {
  readonly kind: 'subscription' | 'durable' | 'query'
  readonly name?: string
  readonly owners: Askers
}

export abstract class Subscriber extends Recipient {
  abstract readonly maker: Maker
  readonly types: readonly string[]
  readonly filter: string
  since: number | undefined
  gapsSince: number | undefined = undefined
  /** It reads only this broker's log, so no neighbour is asked for anything. Its filter must match no other's events. */
  isLocal = false
  state: 'pending' | 'active' | 'closed' = 'pending'
  /** On the router's stopwatch. */
  startedAtMs = 0

  constructor({ types, filter, since }: SubscriberOptions) {
    super()
    this.types = types
    this.filter = filter
    this.since = since
  }

  /** From now on it gets every matching event. Nothing is delivered before this. */
  abstract started(): void
  /** The log was forgotten, and should leave the subscriber's cursor. */
  retired(_log: string): void {}

  takes(type: string): boolean {
    return this.types.some((wanted) => takesType(wanted, type))
  }

  wantedTypes(): readonly string[] {
    return this.types
  }
}

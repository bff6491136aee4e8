import type { Gap } from '../protocol/position.js'
import { Queue } from '../protocol/queue.js'
import { type Event, GapError, type Raw, type Sealer } from './event.js'
import type { Onset } from './read-cursor.js'

export interface ReadOptions {
  /** Closes the subscription, and so ends the loop that reads it. */
  signal?: AbortSignal
  /** Told when events are gone. Without it, a gap throws a GapError and ends the subscription. */
  onGap?: (gap: Gap) => void
  /** Leaves `data` undefined, for programs that only pass `json` on. */
  raw?: Raw
}

/** A stream of events. Read it with `for await`; leaving the loop closes it. */
export interface Subscription<Item = Event> extends AsyncIterable<Item> {
  /** The same events, as many at a time as have come together. It is the fastest way to read. */
  batches(): AsyncIterable<Item[]>
  /**
   * Calls `handle` with each event as it comes, and does not wait for it. With thousands of subscriptions this is the
   * cheapest way to read. It settles when the subscription ends, which a throw from `handle` brings about.
   */
  forEach(handle: (event: Item) => void): Promise<void>
  close(): Promise<void>
}

/** A subscription that another can go on from, at any broker and in any process. */
export interface ResumableSubscription<Item = Event> extends Subscription<Item> {
  /**
   * Text for the `cursor` option of `subscribe`, as of the last event read, or of `after`, an event of the last batch.
   *
   * @example const rest = await client.subscribe('trades', filter, { cursor: trades.cursor() })
   */
  cursor(after?: Item): string
}

/** What has come from the broker and has not been read. Its events are made only when the reader gets to it. */
export interface Delivery<Item> {
  gaps?: Gap[]
  readonly onset?: Onset
  take(): Item[]
}

type Answer = IteratorResult<unknown> | Promise<never>

/**
 * One loop over a subscription, and its call of `next` that waits. With thousands of subscriptions nearly every event
 * finds such a call, long gone from the processor's caches, so it is one small object that is used again.
 */
class Read<Value = unknown> implements AsyncIterator<Value> {
  resolve: ((answer: Answer) => void) | undefined
  later: Read | undefined

  constructor(
    private readonly inbox: Inbox<Event>,
    /** A function is that of `forEach`, which is answered only at the end. */
    readonly takes: 'one' | 'batch' | ((item: never) => void),
  ) {}

  next(): Promise<IteratorResult<Value>> {
    const read = this.resolve ? new Read(this.inbox, this.takes) : this
    return this.inbox.nextFor(read) as Promise<IteratorResult<Value>>
  }

  return(): Promise<IteratorResult<Value>> {
    return this.inbox.close().then(() => DONE)
  }
}

const DONE = { done: true, value: undefined } as const
const NONE: never[] = []

/** The reading side of every kind of subscription. */
export abstract class Inbox<Item extends Event> implements Subscription<Item> {
  sealer: Sealer | undefined
  readonly options: ReadOptions
  protected readonly raw: Raw
  protected ended = false
  private deliveries: Queue<Delivery<Item>> | undefined
  /** On its way to a read that waits, past the queue. */
  private awaited: Delivery<Item> | undefined
  private items: Item[] = NONE
  private next = 0
  private error: unknown
  /** The first of the reads that wait. */
  private read: Read | undefined
  private answering = false
  private closing: Promise<void> | undefined
  private readonly onAbort: (() => void) | undefined

  constructor(options: ReadOptions) {
    this.options = options
    this.raw = options.raw ?? false
    if (!options.signal) return
    this.onAbort = () => void this.close()
    options.signal.addEventListener('abort', this.onAbort)
  }

  /** Tells the broker. */
  protected abstract leave(): Promise<void>
  /** The reader has been given these of the last delivery's items. */
  protected handed(_from: number, _to: number): void {}
  /** The reader has come back for more, and so is done with what it was given. */
  protected returned(): void {}

  push(delivery: Delivery<Item>): void {
    if (this.ended) return
    if (this.read && !this.answering) this.awaited = delivery
    else {
      this.deliveries ??= new Queue()
      this.deliveries.push(delivery)
    }
    this.wake()
  }

  /** The reader gets what has come, and then the error. */
  fail(error: unknown): void {
    if (this.ended) return
    this.ended = true
    this.error = error
    this.wake()
  }

  close(): Promise<void> {
    this.ended = true
    this.discard()
    this.wake()
    if (this.onAbort) this.options.signal?.removeEventListener('abort', this.onAbort)
    this.closing ??= this.leave()
    return this.closing
  }

  [Symbol.asyncIterator](): AsyncIterator<Item> {
    return new Read<Item>(this, 'one')
  }

  async forEach(handle: (event: Item) => void): Promise<void> {
    await this.enqueue(new Read(this, handle))
  }

  batches(): AsyncIterable<Item[]> {
    return { [Symbol.asyncIterator]: () => new Read<Item[]>(this, 'batch') }
  }

  /** @internal */
  nextFor(read: Read): Promise<IteratorResult<unknown>> {
    this.returned()
    return this.next < this.items.length ? Promise.resolve(this.resultFor(read)) : this.enqueue(read)
  }

  /** The rest of the last delivery starts with this. */
  protected get nextItem(): Item | undefined {
    return this.items[this.next]
  }

  protected get waiting(): Delivery<Item>[] {
    return this.deliveries?.toArray() ?? NONE
  }

  /** Drops all that the reader has not been given. */
  protected discard(): void {
    this.deliveries = undefined
    this.items = NONE
    this.next = 0
  }

  private resultFor({ takes }: Read): IteratorResult<unknown> {
    return { done: false, value: takes === 'one' ? this.takeOne() : this.takeBatch() }
  }

  private takeBatch(): Item[] {
    const { items, next } = this
    this.handed(next, items.length)
    this.items = NONE
    this.next = 0
    return next === 0 ? items : items.slice(next)
  }

  private takeOne(): Item {
    this.handed(this.next, this.next + 1)
    return this.items[this.next++]!
  }

  private enqueue(read: Read): Promise<IteratorResult<unknown>> {
    const answered = new Promise<IteratorResult<unknown>>((resolve) => {
      read.resolve = resolve
    })
    let last = this.read
    while (last?.later) last = last.later
    if (last) last.later = read
    else this.read = read
    this.wake()
    return answered
  }

  private refill(): boolean {
    while (this.next >= this.items.length) {
      const delivery = this.awaited ?? this.deliveries?.shift()
      this.awaited = undefined
      this.items = delivery?.take() ?? NONE
      this.next = 0
      if (!delivery) return false
      if (this.sealer) for (const item of this.items) this.sealer.open(item)
      for (const gap of delivery.gaps ?? NONE) {
        if (!this.options.onGap) throw new GapError(gap)
        this.options.onGap(gap)
      }
    }
    return true
  }

  private finish(): typeof DONE {
    const { error } = this
    this.error = undefined
    if (error !== undefined) throw error
    return DONE
  }

  /** Answers the reads that wait, as far as it can. What it calls may push or close, and so come back here. */
  private wake(): void {
    if (this.answering) return
    this.answering = true
    for (let read = this.read; read; read = this.read) {
      const answer = this.answerTo(read)
      if (!answer) break
      read.resolve!(answer)
      this.read = read.later
      read.resolve = read.later = undefined
    }
    this.answering = false
  }

  private answerTo(read: Read): Answer | undefined {
    const handle = read.takes
    try {
      while (this.refill()) {
        if (typeof handle !== 'function') return this.resultFor(read)
        handle(this.takeOne() as never)
        this.returned()
      }
      return this.ended ? this.finish() : undefined
    } catch (error) {
      void this.close()
      return Promise.reject(error)
    }
  }
}

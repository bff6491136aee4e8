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

/** A call of `next` that waits. With thousands of subscriptions nearly every event finds one, so it is kept small. */
interface Read {
  /** Undefined for `forEach`, which is answered only at the end. */
  take: (() => unknown) | undefined
  handle: ((item: never) => void) | undefined
  resolve(result: IteratorResult<unknown>): void
  reject(error: unknown): void
  later: Read | undefined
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
    return this.iterator(() => this.takeOne())
  }

  forEach(handle: (event: Item) => void): Promise<void> {
    return new Promise((resolve, reject) => {
      this.enqueue({ take: undefined, handle, resolve: () => resolve(), reject, later: undefined })
    })
  }

  batches(): AsyncIterable<Item[]> {
    const take = (): Item[] => {
      const { items, next } = this
      this.handed(next, items.length)
      this.items = NONE
      this.next = 0
      return next === 0 ? items : items.slice(next)
    }
    return { [Symbol.asyncIterator]: () => this.iterator(take) }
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

  private iterator<Value>(take: () => Value): AsyncIterator<Value> {
    const wait = (resolve: (result: IteratorResult<Value>) => void, reject: (error: unknown) => void): void => {
      this.enqueue({ take, handle: undefined, resolve: resolve as Read['resolve'], reject, later: undefined })
    }
    return {
      next: () => {
        this.returned()
        return this.next < this.items.length ? Promise.resolve({ done: false, value: take() }) : new Promise(wait)
      },
      return: () => this.close().then(() => DONE),
    }
  }

  private takeOne(): Item {
    this.handed(this.next, this.next + 1)
    return this.items[this.next++]!
  }

  private enqueue(read: Read): void {
    let last = this.read
    while (last?.later) last = last.later
    if (last) last.later = read
    else this.read = read
    this.wake()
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
    while (this.read && this.answer(this.read)) this.read = this.read.later
    this.answering = false
  }

  private answer({ take, handle, resolve, reject }: Read): boolean {
    try {
      while (handle && this.refill()) {
        handle(this.takeOne() as never)
        this.returned()
      }
      if (take && this.refill()) resolve({ done: false, value: take() })
      else if (this.ended) resolve(this.finish())
      else return false
    } catch (error) {
      void this.close()
      reject(error)
    }
    return true
  }
}

import { Block } from '../protocol/block.js'
import { type Clock, coalesced } from '../protocol/clock.js'
import { CovercastError, messageOf } from '../protocol/errors.js'
import type { Gap, Reading, Start, Stretch } from '../protocol/position.js'
import type { LogListener, OriginLog } from '../routing/origin-log.js'
import { batchesOf, joinSmall } from './batch.js'
import { Catalog } from './catalog.js'
import { Draft } from './draft.js'
import { type Boot, resume, withBoot } from './history.js'
import { Replay } from './replay.js'
import { Retention, type RetentionOptions } from './retention.js'
import { StampClock, type Steps, type Timekeeping } from './stamp-clock.js'
import type { Change, Store } from './store.js'
import { getJson, jsonChange, scanJson } from './stored-json.js'
import { Upkeep } from './upkeep.js'

const HEAD_KEY = 'log/head'
const BOOTS_KEY = 'log/boots'
const STEPS_KEY = 'log/steps'
const TIMEKEEPING_KEY = 'log/timekeeping'
const TABLE_PREFIX = 'log/table/'
const GROUP_LIMIT_BYTES = 16 * 1024 * 1024
/** How far ahead watermarks are covered on disk. After a crash, stamps may start this far ahead of the wall clock. */
const LEASE_MS = 1000

/** The head, the stamp of the last commit, and the least stamp that the next boot may give. */
type HeadRecord = [head: number, stamp: number, floor: number]

export interface LogOptions {
  store: Store
  clock: Clock
  /** The broker's name, which gaps carry as their source. */
  name: string
  retention?: RetentionOptions
  random: () => number
  /** Told when trimming or compaction fails. They try again by themselves. */
  onError?: (error: unknown) => void
}

interface Append {
  block: Block
  changes: Change[]
  sizeBytes: number
  resolve(): void
  reject(error: CovercastError): void
}

/** A broker's own log. One commit is in flight at a time, and whatever is appended meanwhile shares the next. */
export class Log implements OriginLog {
  readonly epoch: string
  head: number
  /** The size of what has been appended and has not settled. */
  pendingBytes = 0
  private readonly store: Store
  private readonly catalog: Catalog
  private readonly retention: Retention
  private readonly name: string
  private readonly boots: Boot[]
  private readonly stamps: StampClock
  private readonly replay: Replay
  private readonly upkeep: Upkeep
  private readonly wakeSoon: () => void
  private readonly listeners: LogListener[] = []
  private readonly failureListeners: (() => void)[] = []
  private readonly queue: Append[] = []
  private writing: Promise<void> | undefined
  private stampInFlight = Number.POSITIVE_INFINITY
  private storedSteps: Steps | undefined
  private storedTimekeeping: Timekeeping | undefined
  private storedFloor = 0
  private wantedFloor = 0
  private closing: Promise<void> | undefined

  static async open(options: LogOptions): Promise<Log> {
    const { store, clock, random } = options
    const retention = new Retention(options.retention, store.durable)
    for await (const [type] of scanJson(store, TABLE_PREFIX)) retention.tables.add(type)
    const [head, stamp, floor] = (await getJson<HeadRecord>(store, HEAD_KEY)) ?? [0, undefined, 0]
    const steps = (await getJson<Steps>(store, STEPS_KEY)) ?? []
    const kept = await getJson<Timekeeping>(store, TIMEKEEPING_KEY)
    const stamps = new StampClock(clock, stamp === undefined ? undefined : { stamp, steps }, floor, kept)
    const boots = withBoot((await getJson<Boot[]>(store, BOOTS_KEY)) ?? [], head, stamps.now(), random)
    const log = new Log(options, retention, await Catalog.open(store), stamps, boots)
    await log.append(Block.empty, [jsonChange(BOOTS_KEY, boots)]).catch((error) => {
      log.upkeep.stop()
      throw error
    })
    return log
  }

  private constructor(options: LogOptions, retention: Retention, catalog: Catalog, stamps: StampClock, boots: Boot[]) {
    const { store, clock, name, onError = () => {} } = options
    ;[this.epoch, this.head] = boots.at(-1)!
    this.store = store
    this.catalog = catalog
    this.retention = retention
    this.name = name
    this.boots = boots
    this.stamps = stamps
    this.replay = new Replay(store, catalog, name)
    this.wakeSoon = coalesced(clock, () => this.wake())
    this.upkeep = new Upkeep({ store, clock, stamps, catalog, retention, wake: () => this.wake(), onError })
  }

  get types(): ReadonlySet<string> {
    return this.catalog.names
  }

  /** Roughly the room that the retained events take. */
  get footprintBytes(): number {
    return this.catalog.footprintBytes
  }

  listen(listener: LogListener): void {
    this.listeners.push(listener)
  }

  /** `listener` is called as a commit fails, before anything more can be appended. */
  onFailure(listener: () => void): void {
    this.failureListeners.push(listener)
  }

  /**
   * Stores the block's events and the changes in one commit, and writes positions and stamps into the block. Appends
   * settle in order. When one fails, so do all that are waiting behind it, since they may build on it.
   */
  append(block: Block, changes: Iterable<Change> = []): Promise<void> {
    if (this.closing) return Promise.reject(new CovercastError('closed', 'The broker is stopping'))
    return new Promise((resolve, reject) => {
      const append = { block, changes: [...changes], sizeBytes: block.payload.length, resolve, reject }
      for (const [key, value] of append.changes) append.sizeBytes += key.length + (value?.length ?? 0)
      this.pendingBytes += append.sizeBytes
      this.queue.push(append)
      this.advertise(block)
      this.wake()
    })
  }

  /** Makes a type a table's, compacted by subject and free of every limit, or undoes that. It lasts through restarts. */
  async keepLatest(type: string, on: boolean): Promise<void> {
    const key = TABLE_PREFIX + type
    await this.append(Block.empty, [on ? jsonChange(key, true) : [key, undefined]])
    if (on) this.retention.tables.add(type)
    else this.retention.tables.delete(type)
    this.upkeep.reviewIn(0)
  }

  keepsLatest(type: string): boolean {
    return this.retention.tables.has(type)
  }

  private advertise({ types }: Block): void {
    const fresh: string[] = []
    let previous: string | undefined
    for (const type of types) {
      if (type !== previous && !this.catalog.names.has(type)) {
        this.catalog.add(type)
        fresh.push(type)
      }
      previous = type
    }
    if (fresh.length > 0) for (const listener of this.listeners) listener.advertise(fresh)
  }

  private wake(): void {
    if (!this.closing) this.writing ??= Promise.resolve().then(() => this.write())
  }

  private async write(): Promise<void> {
    do {
      if (this.queue.length > 0) await this.commitGroup()
      if (this.upkeep.due && !this.closing) await this.upkeep.step()
    } while (this.queue.length > 0)
    this.writing = undefined
    if (this.upkeep.due) this.wakeSoon()
  }

  private async commitGroup(): Promise<void> {
    let size = 0
    for (let bytes = 0; size < this.queue.length && bytes < GROUP_LIMIT_BYTES; ) bytes += this.queue[size++]!.sizeBytes
    const group = this.queue.splice(0, size)
    const draft = new Draft(this.catalog)
    let blocks: Block[]
    try {
      blocks = await this.commit(group, draft)
    } catch (cause) {
      return this.fail([...group, ...this.queue.splice(0)], cause)
    }
    this.upkeep.appended(draft)
    for (const { sizeBytes, resolve } of group) {
      this.pendingBytes -= sizeBytes
      resolve()
    }
    const crowd = this.listeners.some((listener) => listener.servesCrowd?.())
    for (const block of crowd ? joinSmall(blocks, true) : blocks) {
      this.head += block.count
      for (const listener of this.listeners) listener.committed(block)
    }
    this.stampInFlight = Number.POSITIVE_INFINITY
  }

  /** Returns the group's events as they are to be delivered. */
  private async commit(group: readonly Append[], draft: Draft): Promise<Block[]> {
    const stamp = this.stamps.now()
    const { steps, timekeeping } = this.stamps
    const floor = Math.max(stamp, this.wantedFloor)
    let head = this.head
    this.stampInFlight = stamp
    for (const { block } of group) {
      const { positions, stamps, count } = block
      for (let at = 0; at < count; at++) {
        positions[at] = ++head
        stamps[at] = stamp
      }
    }
    const blocks = joinSmall(group.map(({ block }) => block))
    for (const batch of batchesOf(blocks, (type) => this.catalog.named(type)!.number)) draft.add(batch)
    for (const { changes } of group) for (const change of changes) draft.changes.push(change)
    const leasing = this.wantedFloor > this.storedFloor
    if (head === this.head && draft.changes.length === 0 && !leasing && !this.closing) return blocks
    if (this.store.durable) draft.changes.push(jsonChange(HEAD_KEY, [head, stamp, floor] satisfies HeadRecord))
    if (steps !== this.storedSteps) draft.changes.push(jsonChange(STEPS_KEY, steps))
    if (timekeeping !== this.storedTimekeeping) draft.changes.push(jsonChange(TIMEKEEPING_KEY, timekeeping))
    await draft.commit(this.store, head === this.head)
    this.storedTimekeeping = timekeeping
    this.storedSteps = steps
    this.storedFloor = floor
    return blocks
  }

  private fail(appends: readonly Append[], cause: unknown): void {
    const error =
      cause instanceof CovercastError
        ? cause
        : new CovercastError('store_failed', `Nothing was stored: ${messageOf(cause)}`, { cause })
    this.stampInFlight = Number.POSITIVE_INFINITY
    this.pendingBytes = 0
    this.wantedFloor = this.storedFloor
    for (const listener of this.failureListeners) listener()
    for (const { reject } of appends) reject(error)
  }

  /** The stamp that an event would get now. */
  now(): number {
    return this.stamps.now()
  }

  ageOf(stamp: number): number | undefined {
    return this.stamps.ageOf(stamp)
  }

  reading(): Reading {
    return this.stamps.reading()
  }

  /**
   * The wall clock may be set back while the broker is down, so a watermark is good only as far as the disk backs it.
   * Asking renews that lease. After a quiet spell the first answer is old: `settled` tells when to ask again.
   */
  watermark(): number {
    const now = this.stamps.now()
    if (!this.store.durable) return Math.min(now, this.stampInFlight)
    if (this.wantedFloor < now + LEASE_MS / 2 && !this.closing) {
      this.wantedFloor = now + LEASE_MS
      void this.settled()
    }
    return Math.min(now, this.stampInFlight, this.storedFloor)
  }

  /** Resolves once all that has been appended is stored or has failed. */
  settled(): Promise<void> {
    return this.append(Block.empty).catch(() => {})
  }

  async read(start: Start, types: readonly string[], limitBytes: number): Promise<Stretch> {
    const { after, gaps: lost = [] } = await this.find(start)
    const { head, epoch } = this
    const { block, to, gaps } = await this.replay.read(after, head, types, limitBytes)
    const stretch: Stretch = { epoch, after, to, block, reading: this.reading() }
    if (lost.length + gaps.length > 0) stretch.gaps = [...lost, ...gaps]
    if (to < head) stretch.more = true
    return stretch
  }

  private async find(start: Start): Promise<{ after: number; gaps?: Gap[] }> {
    if (start === 'head') return { after: this.head }
    if ('stamp' in start) return { after: Math.min(await this.replay.positionBefore(start.stamp), this.head) }
    const { after, parted } = resume(this.boots, this.head, start)
    if (!parted) return { after }
    const to = Math.max(start.position, after + 1)
    return { after, gaps: [{ source: this.name, from: after + 1, to, reason: 'restored', stamp: this.stamps.now() }] }
  }

  /** Stores what has been appended, and refuses any more. The store stays open. */
  close(): Promise<void> {
    if (!this.closing) {
      // The last commit hands back the unused part of the lease, so that the next boot starts at the wall clock.
      void this.settled()
      this.wantedFloor = 0
      this.closing = this.writing!.then(() => this.upkeep.stop())
    }
    return this.closing
  }
}

import type { Clock } from '../protocol/clock.js'
import { type Catalog, footprintOf, type Holding, type TypeEntry } from './catalog.js'
import { Compaction } from './compaction.js'
import { Draft } from './draft.js'
import type { Policy, Retention } from './retention.js'
import type { StampClock } from './stamp-clock.js'
import type { Store } from './store.js'
import { type Excess, sharesOf, trim } from './trimming.js'

const STEP_BATCHES = 2048
const STEP_BYTES = 512 * 1024
const RETRY_MS = 1000
const LONGEST_WAIT_MS = 60_000
export const KEEP_DELETES_MS = 7 * 24 * 3_600_000
/** Nothing else would bound the deletes of a table whose keys come and go. */
const KEEP_DELETES_WHEN_FULL_MS = 60_000
/** A quiet type is compacted after a second, and a further one for each this many bytes that the pass must read. */
const COMPACTED_BYTES_A_SECOND = 100_000

/** Going a little beyond a limit means that a type which sits at it does not cost a trim after every commit. */
function slackOf(limit: number): number {
  return Math.floor(limit / 128)
}

function excessOver(limit: number, held: number): number {
  return held > limit ? held - limit + slackOf(limit) : 0
}

export interface UpkeepParts {
  store: Store
  clock: Clock
  stamps: StampClock
  catalog: Catalog
  retention: Retention
  /** Asks for `step` to be called, between two commits. */
  wake(): void
  onError(error: unknown): void
}

/** Decides when to trim and compact, and does so in bounded steps that keep pace with publishing. */
export class Upkeep {
  private readonly parts: UpkeepParts
  private readonly toTrim = new Set<TypeEntry>()
  private readonly toCompact = new Set<TypeEntry>()
  private readonly freshSince = new Map<TypeEntry, number>()
  private shares = new Map<TypeEntry, number>()
  private compaction: Compaction | undefined
  private budgetBatches = STEP_BATCHES
  private budgetBytes = STEP_BYTES
  private resting = false
  private stopped = false
  private timer: { atMs: number; cancel(): void } | undefined

  constructor(parts: UpkeepParts) {
    this.parts = parts
    this.review(parts.catalog.all())
  }

  get due(): boolean {
    return !this.resting && (this.toTrim.size > 0 || this.toCompact.size > 0)
  }

  appended(draft: Draft): void {
    this.review(draft.holdings.keys())
    if (!this.due) return
    this.budgetBatches += 2 * draft.batches.length
    for (const batch of draft.batches)
      if (this.toCompact.has(this.entryOf(batch))) this.budgetBytes += 4 * batch.bytes.length
  }

  private entryOf({ type }: { type: number }): TypeEntry {
    return this.parts.catalog.entries[type]!
  }

  async step(): Promise<void> {
    try {
      if (this.toTrim.size > 0) await this.trimSome()
      if (this.toCompact.size > 0) await this.compactSome()
      this.budgetBatches = STEP_BATCHES
      this.budgetBytes = STEP_BYTES
    } catch (error) {
      // The disk may be too full for a large step.
      this.budgetBatches = 16
      this.budgetBytes = 1
      this.compaction = undefined
      this.resting = true
      this.reviewIn(RETRY_MS)
      this.parts.onError(error)
    }
  }

  stop(): void {
    this.stopped = true
    this.timer?.cancel()
  }

  private async trimSome(): Promise<void> {
    const { store, catalog, stamps } = this.parts
    const draft = new Draft(catalog)
    const now = stamps.now()
    const taken: TypeEntry[] = []
    let budget = this.budgetBatches
    for (const entry of this.toTrim) {
      if (budget <= 0) break
      budget -= await trim(store, draft, entry, this.excessOf(entry, now), budget)
      taken.push(entry)
    }
    await draft.commit(store, true)
    for (const entry of taken) {
      this.toTrim.delete(entry)
      if (entry.holding.recordBytes <= (this.shares.get(entry) ?? 0)) this.shares.delete(entry)
    }
    this.review(taken)
  }

  private async compactSome(): Promise<void> {
    const { store, catalog, stamps, retention } = this.parts
    const entry = this.toCompact.values().next().value!
    const { keyOf } = retention.of(entry.name)
    if (keyOf) {
      const keepMs = catalog.footprintBytes > retention.totalBytes ? KEEP_DELETES_WHEN_FULL_MS : KEEP_DELETES_MS
      const draft = new Draft(catalog)
      this.compaction ??= new Compaction(entry, keyOf, stamps.expiry(stamps.now(), keepMs))
      await this.compaction.step(store, draft, this.budgetBytes)
      await draft.commit(store, true)
      if (!this.compaction.done) return
    }
    this.compaction = undefined
    this.toCompact.delete(entry)
    this.freshSince.delete(entry)
    this.review([entry])
  }

  private excessOf(entry: TypeEntry, now: number): Excess {
    const policy = this.parts.retention.of(entry.name)
    const { count, recordBytes } = entry.holding
    // Events that compaction is about to remove must not push out the only value of another key.
    const counted = policy.keyOf ? compactedShareOf(entry.holding) : 1
    return {
      events: excessOver(policy.events, Math.floor(count * counted)),
      bytes: Math.max(
        excessOver(policy.sizeBytes, recordBytes * counted),
        recordBytes - (this.shares.get(entry) ?? recordBytes),
      ),
      expiry: this.parts.stamps.expiry(now, policy.ageMs),
    }
  }

  /** Queues those of `entries` that need work now, and sets the timer for the rest. */
  private review(entries: Iterable<TypeEntry>): void {
    const { catalog, retention, stamps } = this.parts
    const now = stamps.now()
    let waitMs = Number.POSITIVE_INFINITY
    for (const entry of entries) {
      const policy = retention.of(entry.name)
      const trimMs = this.untilTrim(entry, policy, now)
      const compactMs = this.untilCompaction(entry, policy, now)
      if (trimMs <= 0) this.toTrim.add(entry)
      else waitMs = Math.min(waitMs, trimMs)
      if (compactMs <= 0) this.toCompact.add(entry)
      else waitMs = Math.min(waitMs, compactMs)
    }
    if (waitMs < Number.POSITIVE_INFINITY) this.reviewIn(Math.min(waitMs, LONGEST_WAIT_MS))
    if (catalog.footprintBytes > retention.totalBytes && this.shares.size === 0) this.shareTotal()
  }

  private shareTotal(): void {
    const { catalog, retention } = this.parts
    const { tables, totalBytes } = retention
    let { footprintBytes } = catalog
    for (const entry of [...tables].flatMap((name) => catalog.named(name) ?? []))
      footprintBytes -= footprintOf(entry.holding)
    if (footprintBytes <= totalBytes) return
    const limited = [...catalog.all()].filter(({ name }) => !tables.has(name))
    this.shares = sharesOf(limited, totalBytes - slackOf(totalBytes))
    for (const entry of this.shares.keys()) this.toTrim.add(entry)
  }

  private untilTrim(entry: TypeEntry, policy: Policy, now: number): number {
    if (entry.holding.count === 0) return Number.POSITIVE_INFINITY
    const { events, bytes, expiry } = this.excessOf(entry, now)
    if (events > 0 || bytes > 0) return 0
    return entry.holding.oldestStamp - expiry + Math.min(Math.max(slackOf(policy.ageMs), 100), LONGEST_WAIT_MS)
  }

  private untilCompaction(entry: TypeEntry, policy: Policy, now: number): number {
    const { freshBytes, recordBytes } = entry.holding
    if (!policy.keyOf || freshBytes === 0) return Number.POSITIVE_INFINITY
    if (freshBytes >= Math.max(recordBytes / 2, STEP_BYTES)) return 0
    const since = this.freshSince.get(entry) ?? now
    this.freshSince.set(entry, since)
    return since + 1000 * (1 + recordBytes / COMPACTED_BYTES_A_SECOND) - now
  }

  reviewIn(delayMs: number): void {
    const { clock, catalog, wake } = this.parts
    const atMs = clock.monotonic() + delayMs
    if (this.stopped || (this.timer && this.timer.atMs <= atMs)) return
    this.timer?.cancel()
    const cancel = clock.after(Math.ceil(delayMs), () => {
      this.timer = undefined
      this.resting = false
      this.review(catalog.all())
      wake()
    })
    this.timer = { atMs, cancel }
  }
}

function compactedShareOf({ recordBytes, freshBytes }: Holding): number {
  return 1 - freshBytes / recordBytes
}

import type { Principal } from '../../protocol/principal.js'
import { Shares } from '../../protocol/shares.js'
import type { Change, Store } from '../../storage/store.js'
import { jsonChange, scanJson } from '../../storage/stored-json.js'

const PREFIX = 'publishing/producer/'
const KEEP_MS = 24 * 3_600_000
const PRODUCERS_LIMIT = 100_000
const HOLES_LIMIT = 32
const MOVE_MS = 1000

export interface Producer {
  id: string
  /** Rises with each batch. */
  batch: number
  /** Whom it publishes as. Event ids are repeats only within one grant. */
  holder?: Principal
  /** It is in this process and ends with it, so nothing of it need be stored. */
  isLocal?: boolean
}

/** Every batch up to `last` has been taken, except those in `holes`. Never changed, so it can be put back. */
interface Progress {
  last: number
  holes: [from: number, to: number][]
  stamp: number
  grant: string | undefined
}

const periodOf = ({ stamp }: Progress): number => Math.floor(stamp / MOVE_MS)

/** Which batches of each producer the log holds or is about to. If they are too many, the grants with most lose their oldest. */
export class Producers {
  /** The one heard from longest ago comes first, to within `MOVE_MS`. */
  private readonly taken = new Map<string, Progress>()
  private readonly shares = new Shares(PRODUCERS_LIMIT, 'publishers')
  /** For producers with a change in flight, what the store holds. */
  private readonly stored = new Map<string, Progress | undefined>()

  constructor(private readonly isDurable = true) {}

  static async open(store: Store): Promise<Producers> {
    const producers = new Producers(store.durable)
    const found: [string, Progress][] = []
    for await (const entry of scanJson<Progress>(store, PREFIX)) found.push(entry)
    for (const [id, progress] of found.sort((a, b) => a[1].stamp - b[1].stamp)) producers.put(id, progress)
    return producers
  }

  /** `missed` is a batch whose outcome cannot be given again: it failed and was overtaken, met a limit, or came too long ago. */
  standing({ id, batch }: Producer): 'new' | 'repeat' | 'missed' {
    const progress = this.taken.get(id)
    if (!progress || batch > progress.last) return 'new'
    return progress.holes.some(([from, to]) => from <= batch && batch <= to) ? 'missed' : 'repeat'
  }

  /**
   * Takes a new batch, and returns a function to call once `changes` are stored. If it `metLimit`, a repeat could not
   * tell which of its events were refused, since there may be room by then.
   */
  take({ id, batch, holder, isLocal }: Producer, metLimit: boolean, now: number, changes: Change[]): () => void {
    const before = this.taken.get(id)
    const from = (before?.last ?? -1) + 1
    let holes = before?.holes ?? []
    const to = metLimit ? batch : batch - 1
    if (from <= to) holes = [...holes, [from, to]]
    if (holes.length > HOLES_LIMIT) holes = [[holes[0]![0], holes[1]![1]], ...holes.slice(2)]
    const progress = { last: batch, holes, stamp: now, grant: holder?.id }
    if (!this.stored.has(id)) this.stored.set(id, before)
    this.put(id, progress)
    if (this.isDurable && !isLocal) changes.push(jsonChange(PREFIX + id, progress))
    return () => {
      if (this.taken.get(id) === progress) this.stored.delete(id)
      else this.stored.set(id, progress)
    }
  }

  get isCrowded(): boolean {
    return !this.shares.hasRoom(0)
  }

  /** If the commit of `changes` fails, the store keeps these producers until they expire after the next boot. */
  expire(now: number, changes: Change[]): void {
    const forget = (id: string): void => {
      if (this.stored.has(id)) return
      this.put(id, undefined)
      changes.push([PREFIX + id, undefined])
    }
    for (const [id, { stamp }] of this.taken) {
      if (stamp > now - KEEP_MS) break
      forget(id)
    }
    for (const [id] of this.shares.surplus(this.taken, ([, { grant }]) => grant)) forget(id)
  }

  /** Forgets the batches that were not stored. */
  rollBack(): void {
    for (const [id, progress] of this.stored) this.put(id, progress)
    this.stored.clear()
  }

  private put(id: string, progress: Progress | undefined): void {
    const before = this.taken.get(id)
    // A large Map slows with each time that one key is deleted and set again, so a busy producer moves only now and then.
    if (!progress || !before || periodOf(progress) !== periodOf(before)) this.taken.delete(id)
    if (progress) this.taken.set(id, progress)
    if (progress && !before) this.shares.count(progress.grant, 1)
    if (before && !progress) this.shares.count(before.grant, -1)
  }
}

import { Block } from '../../protocol/block.js'
import type { Report } from '../../protocol/durables.js'
import { type Cursor, type Gap, logIdOf, type Place, type Span } from '../../protocol/position.js'
import type { Member } from './group.js'

const WINDOW = { entries: 16_384, bytes: 16 * 1024 * 1024 }

/** An event, or a gap notice, that has been read from its log and not yet acknowledged. */
export interface Entry {
  readonly id: number
  readonly log: string
  /** Where reading must start to get it again. */
  readonly before: Place
  readonly block: Block
  readonly at: number
  readonly gap: Gap | undefined
  key: string | undefined
  /** How many tries have failed. */
  tries: number
  member: Member | undefined
  /** When the member's application got it. */
  handedAtMs: number | undefined
  retryAtMs: number
  /** Its member died while holding it and others. It goes alone next, so that a death can be blamed on the right one. */
  suspect: boolean
}

/** Events up to `through` are acknowledged, but for those that are `open`. These, and any later ones, have their tries. */
interface Acknowledged {
  through: number
  stamp: number
  open: [position: number, tries: number][]
  ahead: [position: number, stamp: number][]
}

/** For each log, the place before its first unacknowledged event, and what has been acknowledged beyond that. */
export type SavedLedger = [log: string, place: Place, acknowledged?: Acknowledged][]

class Account {
  readonly entries = new Set<Entry>()
  readTo: Place | undefined
  through = 0
  /** Entries after this id have never been tried, and are in order of position. */
  untouchedAfter = 0
  stamp = 0
  /** Open events from before a restart that have not been read again yet. */
  unread = new Map<number, number>()
  /** Events that a member had before a restart, and acknowledged before they were read again. */
  ahead = new Map<number, number>()

  reach({ block, at, gap }: Pick<Entry, 'block' | 'at' | 'gap'>): void {
    if (gap) return
    const stamp = block.stamps[at]!
    const position = block.positions[at]!
    if (stamp < this.stamp || (stamp === this.stamp && position <= this.through)) return
    this.through = position
    this.stamp = stamp
  }
}

/** What a durable subscription has read, and which of it has been acknowledged. */
export class Ledger {
  readonly entries = new Map<number, Entry>()
  private readonly accounts = new Map<string, Account>()
  private bytes = 0
  private lastId = 0

  constructor(saved: SavedLedger) {
    for (const [log, readTo, acknowledged] of saved) {
      const { through = 0, stamp = 0, open = [], ahead = [] } = acknowledged ?? {}
      this.accounts.set(
        log,
        Object.assign(new Account(), { readTo, through, stamp, unread: new Map(open), ahead: new Map(ahead) }),
      )
    }
  }

  get hasRoom(): boolean {
    return this.entries.size < WINDOW.entries && this.bytes < WINDOW.bytes
  }

  /** Returns the entries of a delivery, less those that were acknowledged before a restart. */
  read(log: string, span: Span, shared: Block, picks: number[]): Entry[] {
    const account = this.accountOf(log)
    const { epoch, gaps = [] } = span
    const before = account.readTo ?? { epoch, position: span.after }
    if (logIdOf(before.epoch) !== logIdOf(epoch) || gaps.some(({ reason }) => reason === 'restored')) {
      Object.assign(account, { through: 0, stamp: 0, unread: new Map(), untouchedAfter: this.lastId })
    }
    const entries = gaps.map((gap) => this.open(account, log, before, Block.empty, 0, gap))
    // A copy, lest a few events keep a large frame in memory.
    const block = picks.length === shared.count ? shared : Block.decode(shared.select(picks).encode())
    for (let at = 0; at < block.count; at++) {
      const position = block.positions[at]!
      if (this.isAcknowledged(log, position, block.stamps[at]!)) continue
      if (account.ahead.get(position) === block.stamps[at]) {
        account.reach({ block, at, gap: undefined })
        continue
      }
      const entry = this.open(account, log, { epoch, position: position - 1 }, block, at, undefined)
      entry.tries = account.unread.get(position) ?? 0
      if (entry.tries > 0) account.untouchedAfter = entry.id
      entries.push(entry)
    }
    for (const positions of [account.unread, account.ahead]) {
      for (const position of positions.keys()) if (position <= span.to) positions.delete(position)
    }
    account.readTo = { epoch, position: span.to }
    return entries
  }

  /** Counts a failed try, and returns how many there have been. */
  countTry(entry: Entry): number {
    const account = this.accounts.get(entry.log)
    if (account) account.untouchedAfter = Math.max(account.untouchedAfter, entry.id)
    return ++entry.tries
  }

  close(entry: Entry): void {
    this.entries.delete(entry.id)
    this.bytes -= sizeOf(entry)
    const account = this.accounts.get(entry.log)
    if (account?.entries.delete(entry)) account.reach(entry)
  }

  /** The ids of these events. Those that have not been read yet are noted as acknowledged. */
  identify(events: Report['earlier']): number[] {
    if (events.length === 0) return []
    const ids = new Map<string, number>()
    for (const { id, log, block, at, gap } of this.entries.values()) {
      if (!gap) ids.set([log, block.positions[at], block.stamps[at]].join(), id)
    }
    return events.flatMap(([log, position, stamp]) => {
      const id = ids.get([log, position, stamp].join())
      const account = this.accountOf(log)
      const unread = id === undefined && position > (account.readTo?.position ?? 0)
      if (unread && account.ahead.size < 4 * WINDOW.entries) account.ahead.set(position, stamp)
      return id ?? []
    })
  }

  retire(log: string): void {
    this.accounts.delete(log)
  }

  /** What is left to do in a log: `open` events, and those past `through` as well as past the reader's place. */
  remainder(log: string): { through: number; open: number } {
    const { through = 0, unread = [] } = this.accounts.get(log) ?? {}
    return { through, open: [...unread].filter(([position]) => position <= through).length }
  }

  /** `cursor` is how far each log has been read. The `closing` entries are saved as if they were acknowledged. */
  save(cursor: Cursor, closing: ReadonlySet<Entry> = new Set()): SavedLedger {
    for (const entry of closing) this.accounts.get(entry.log)?.reach(entry)
    return cursor.map(([log, readTo]) => {
      const account = this.accounts.get(log)
      if (!account) return [log, readTo]
      const { through, stamp, entries, unread } = account
      const open = [...unread]
      let floor: Place | undefined
      for (const entry of entries) {
        if (closing.has(entry)) continue
        const { before, gap, tries } = entry
        floor ??= before
        // A reader that acknowledges one at a time must not pay each time for all that waits.
        if (!gap && before.position >= through && entry.id > account.untouchedAfter) break
        if (!gap && (before.position < through || tries > 0)) open.push([before.position + 1, tries])
      }
      floor ??= readTo
      const ahead = [...account.ahead]
      const plain = through <= floor.position && open.length + ahead.length === 0
      return plain ? [log, floor] : [log, floor, { through, stamp, open, ahead }]
    })
  }

  private accountOf(log: string): Account {
    if (!this.accounts.has(log)) this.accounts.set(log, new Account())
    return this.accounts.get(log)!
  }

  private isAcknowledged(log: string, position: number, stamp: number): boolean {
    const account = this.accounts.get(log)!
    // A restored log gives the same positions again, with later stamps.
    return position <= account.through && stamp <= account.stamp && !account.unread.has(position)
  }

  private open(account: Account, log: string, before: Place, block: Block, at: number, gap: Gap | undefined): Entry {
    const entry: Entry = {
      id: ++this.lastId,
      log,
      before,
      block,
      at,
      gap,
      key: undefined,
      tries: 0,
      member: undefined,
      handedAtMs: undefined,
      retryAtMs: 0,
      suspect: false,
    }
    account.entries.add(entry)
    this.entries.set(entry.id, entry)
    this.bytes += sizeOf(entry)
    return entry
  }
}

function sizeOf({ block, at, gap }: Entry): number {
  return gap ? 0 : block.ends[at]! - block.starts[at]!
}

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

export interface SavedLedger {
  /** For each log, the place before its first unacknowledged event, and what has been acknowledged beyond that. */
  logs: [log: string, place: Place, acknowledged?: Acknowledged][]
  /** What is unacknowledged of logs that are no more. */
  lost?: Gap[]
}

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
  /** Entries whose log is no more. They are only in memory, so each has the gap that it leaves after a restart. */
  private readonly stranded = new Map<Entry, Gap>()
  private bytes = 0
  private lastId = 0

  constructor({ logs, lost = [] }: SavedLedger) {
    for (const gap of lost) {
      this.stranded.set(this.open(new Account(), gap.source, { epoch: '', position: 0 }, Block.empty, 0, gap), gap)
    }
    for (const [log, readTo, acknowledged] of logs) {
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

  /** Whether every entry could be read again from its log, as of the last save. */
  get canBeReadAgain(): boolean {
    return this.stranded.size === 0
  }

  /** Returns the entries of a delivery, less those that were acknowledged before a restart. */
  read(log: string, span: Span, shared: Block, picks: number[]): Entry[] {
    const account = this.accountOf(log)
    const { epoch, gaps = [] } = span
    this.noteEpoch(account, epoch)
    if (gaps.some(({ reason }) => reason === 'restored')) this.clearAcknowledged(account)
    const before = account.readTo ?? { epoch, position: span.after }
    const entries = gaps.map((gap) => this.open(account, log, before, Block.empty, 0, gap))
    // A copy, lest a few events keep a large frame in memory.
    const block = picks.length === shared.count ? shared : shared.copy(picks)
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
    this.stranded.delete(entry)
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
    this.strand(this.accountOf(log), 'forgotten')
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
    const logs = cursor.map(([log, readTo]): SavedLedger['logs'][number] => {
      const account = this.accounts.get(log)
      if (!account) return [log, readTo]
      this.noteEpoch(account, readTo.epoch)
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
    return this.canBeReadAgain ? { logs } : { logs, lost: this.lostWithout(closing) }
  }

  /** Another log may have taken the place of the account's. */
  private noteEpoch(account: Account, epoch: string): void {
    if (!account.readTo || logIdOf(account.readTo.epoch) === logIdOf(epoch)) return
    this.strand(account, 'replaced')
    this.clearAcknowledged(account)
    account.readTo = { epoch, position: 0 }
  }

  private clearAcknowledged(account: Account): void {
    Object.assign(account, { through: 0, stamp: 0, unread: new Map(), untouchedAfter: this.lastId })
  }

  private strand({ entries }: Account, reason: Gap['reason']): void {
    let ofEvents: Gap | undefined
    for (const entry of [...entries].reverse()) {
      const { log: source, block, at, gap } = entry
      if (!gap) ofEvents ??= { source, from: 0, to: block.positions[at]!, reason, stamp: block.stamps[at]! }
      this.stranded.set(entry, gap ?? ofEvents!)
    }
    entries.clear()
  }

  /** Entries are stranded last first, so each gap comes to start at its first event that is still open. */
  private lostWithout(closing: ReadonlySet<Entry>): Gap[] {
    const firsts = new Map<Gap, number>()
    for (const [entry, gap] of this.stranded) {
      if (!closing.has(entry)) firsts.set(gap, entry.gap?.from ?? entry.block.positions[entry.at]!)
    }
    return [...firsts].map(([gap, from]) => ({ ...gap, from })).sort((a, b) => a.stamp - b.stamp)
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
    // The log that is read next cannot tell of a gap in one that is no more.
    if (gap?.reason === 'replaced' || gap?.reason === 'forgotten') this.stranded.set(entry, gap)
    else account.entries.add(entry)
    this.entries.set(entry.id, entry)
    this.bytes += sizeOf(entry)
    return entry
  }
}

function sizeOf({ block, at, gap }: Entry): number {
  return gap ? 0 : block.ends[at]! - block.starts[at]!
}

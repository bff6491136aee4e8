import type { Party } from '../../protocol/circuits.js'
import type { Clock } from '../../protocol/clock.js'
import type { DurableSpec, HostMessage, Report } from '../../protocol/durables.js'
import type { Entry, Ledger } from './ledger.js'

const GROUP_PREFETCH = 500
const GROUP_ACK_TIMEOUT_MS = 30_000

export class Member {
  readonly id: string
  readonly party: Party
  readonly prefetch: number
  readonly grant: string | undefined
  readonly entries = new Set<Entry>()
  /** When it last reported, or was last given something while it had nothing. */
  activeAtMs = 0
  /** It let its events time out, and gets no more until it is heard from. */
  stalled = false
  holdsSuspect = false
  report = 0
  private confirmed = 0

  constructor(id: string, party: Party, spec: DurableSpec, prefetch: number | undefined, grant: string | undefined) {
    this.grant = grant
    this.id = id
    this.party = party
    this.prefetch = prefetch ?? (spec.shared ? GROUP_PREFETCH : Number.POSITIVE_INFINITY)
  }

  get hasRoom(): boolean {
    return !this.stalled && this.entries.size < (this.holdsSuspect ? 1 : this.prefetch)
  }

  /** Its reports up to this one are on disk. */
  confirm(report: number): void {
    if (report > this.confirmed) this.send({ kind: 'stored', report })
    this.confirmed = report
  }

  send(message: HostMessage, block?: Entry['block']): void {
    this.party.data(message, block)
  }
}

/** Shares a durable subscription's events among its members, and takes back what they do not acknowledge. */
export class Group {
  readonly members: Member[] = []
  /** Events that have used up their tries, for the owner to publish as dead letters. They stay open until then. */
  readonly dead = new Set<Entry>()
  private readonly spec: DurableSpec
  private readonly ledger: Ledger
  private readonly clock: Clock
  /** A key stays with one member for as long as that has any event of it. */
  private readonly owners = new Map<string, { member: Member; count: number }>()
  private waiting: Entry[] = []
  private inOrder = true
  private turn = 0

  constructor(spec: DurableSpec, ledger: Ledger, clock: Clock) {
    this.spec = spec
    this.ledger = ledger
    this.clock = clock
  }

  add(entries: Entry[]): void {
    for (const entry of entries) this.waiting.push(entry)
  }

  /** A member that has `died` is not to blame for an event unless that was all it had. */
  remove(member: Member, died: boolean): void {
    this.members.splice(this.members.indexOf(member), 1)
    const alone = member.entries.size === 1
    for (const entry of member.entries) {
      entry.suspect ||= died && this.spec.maxTries !== undefined
      if (died && alone) this.fail(entry, 0)
      else this.takeBack(entry)
    }
  }

  receive(member: Member, { report, acked, earlier, handed, retried, recall }: Report): void {
    const nowMs = this.clock.monotonic()
    member.report = report
    member.activeAtMs = nowMs
    member.stalled = false
    for (const id of [...acked, ...this.ledger.identify(earlier)]) {
      // One that comes after its timeout still counts, or a slow handler would never finish anything.
      const entry = this.ledger.entries.get(id)
      if (!entry || this.dead.has(entry)) continue
      this.release(entry)
      this.ledger.close(entry)
    }
    const held = (id: number): Entry | undefined => {
      const entry = this.ledger.entries.get(id)
      return entry?.member === member ? entry : undefined
    }
    for (const entry of handed.map(held)) if (entry) entry.handedAtMs = nowMs
    for (const [id, delayMs] of retried) {
      const entry = held(id)
      if (entry) this.fail(entry, delayMs ?? Math.min(30_000, 100 * 2 ** entry.tries))
    }
    if (recall) this.recall(member, true)
  }

  /** Takes back what has timed out. Returns whether anything had. */
  expire(): boolean {
    const timeoutMs = this.spec.ackTimeoutMs ?? (this.spec.shared ? GROUP_ACK_TIMEOUT_MS : undefined)
    if (timeoutMs === undefined) return false
    const expiredAtMs = this.clock.monotonic() - timeoutMs
    let any = false
    for (const member of this.members) {
      const expired = [...member.entries].filter(
        ({ handedAtMs }) => handedAtMs !== undefined && handedAtMs <= expiredAtMs,
      )
      const unread = [...member.entries].some(({ handedAtMs }) => handedAtMs === undefined)
      const stuck = unread && member.activeAtMs <= expiredAtMs
      for (const entry of expired) this.fail(entry, 0)
      // A key's later events must not overtake the one that is to be tried again.
      if (stuck || (expired.length > 0 && this.spec.key !== undefined)) this.recall(member, false)
      member.stalled ||= stuck
      any ||= stuck || expired.length > 0
    }
    return any
  }

  dispatch(): void {
    if (this.waiting.length === 0) return
    if (!this.inOrder) this.waiting.sort((a, b) => a.id - b.id)
    this.inOrder = true
    const nowMs = this.clock.monotonic()
    const given = new Map<Member, Entry[]>()
    const passed: Entry[] = []
    const heldKeys = new Set<string | undefined>()
    let withRoom = this.members.filter((member) => member.hasRoom).length
    let at = 0
    for (; at < this.waiting.length && withRoom > 0; at++) {
      const entry = this.waiting[at]!
      if (!this.ledger.entries.has(entry.id)) continue
      const due = entry.retryAtMs <= nowMs && !heldKeys.has(entry.key)
      const member = due ? this.memberFor(entry) : undefined
      if (!member && due && entry.suspect) break
      if (!member) {
        passed.push(entry)
        if (entry.key !== undefined) heldKeys.add(entry.key)
        continue
      }
      this.assign(entry, member, nowMs)
      if (!member.hasRoom) withRoom--
      if (given.has(member)) given.get(member)!.push(entry)
      else given.set(member, [entry])
    }
    if (at > 0) this.waiting = passed.concat(this.waiting.slice(at))
    for (const [member, entries] of given) sendEntries(member, entries)
  }

  private memberFor({ key, suspect }: Entry): Member | undefined {
    const fits = (member: Member): boolean => member.hasRoom && !(suspect && member.entries.size > 0)
    const owner = key === undefined ? undefined : this.owners.get(key)?.member
    if (owner) return fits(owner) ? owner : undefined
    for (const _ of this.members) {
      const member = this.members[this.turn++ % this.members.length]!
      if (fits(member)) return member
    }
  }

  private assign(entry: Entry, member: Member, nowMs: number): void {
    if (member.entries.size === 0) member.activeAtMs = nowMs
    member.entries.add(entry)
    member.holdsSuspect = entry.suspect
    entry.member = member
    if (entry.key === undefined) return
    const owner = this.owners.get(entry.key) ?? { member, count: 0 }
    this.owners.set(entry.key, owner)
    owner.count++
  }

  private release(entry: Entry): void {
    const { member, key } = entry
    if (!member) return
    member.entries.delete(entry)
    entry.member = entry.handedAtMs = undefined
    if (key !== undefined && --this.owners.get(key)!.count === 0) this.owners.delete(key)
  }

  private takeBack(entry: Entry): void {
    this.release(entry)
    this.waiting.push(entry)
    this.inOrder = false
  }

  private fail(entry: Entry, delayMs: number): void {
    entry.retryAtMs = this.clock.monotonic() + delayMs
    if (entry.gap || this.ledger.countTry(entry) < (this.spec.maxTries ?? Number.POSITIVE_INFINITY)) {
      this.takeBack(entry)
    } else {
      this.release(entry)
      this.dead.add(entry)
    }
  }

  private recall(member: Member, asked: boolean): void {
    for (const entry of member.entries) if (entry.handedAtMs === undefined) this.takeBack(entry)
    member.send({ kind: 'recalled', asked })
  }
}

/** One message for each run of entries that came in one block. */
function sendEntries(member: Member, entries: Entry[]): void {
  for (let from = 0, to = 1; from < entries.length; from = to++) {
    const { id, log, block, gap } = entries[from]!
    if (gap) {
      member.send({ kind: 'gap', id, gap })
      continue
    }
    while (entries[to]?.block === block) to++
    const run = entries.slice(from, to)
    const tries = run.some((entry) => entry.tries > 0) ? run.map((entry) => entry.tries) : undefined
    member.send(
      { kind: 'events', log, ids: run.map((entry) => entry.id), tries },
      block.select(run.map(({ at }) => at)),
    )
  }
}

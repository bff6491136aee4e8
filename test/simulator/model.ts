import assert from 'node:assert/strict'
import type { Block } from '../../src/protocol/block.js'
import type { Gap } from '../../src/protocol/position.js'
import { decodeBatch } from '../../src/storage/batch.js'
import type { Commit } from '../../src/storage/store.js'
import type { Event, Reader } from './reader.js'
import type { Data, Selection } from './workload.js'

/** One call of `publish`, whose index travels as the subject so that the data need not be unique, or a query's result. */
export interface Publication {
  index: number
  publisher: string
  type: string
  data: Data
  json: string
  subject?: string
  outcome?: 'acknowledged' | 'refused' | 'uncertain'
  copies: Stored[]
  /** A result is published as its commit begins, as an event is when `publish` is called. These were live then. */
  owedTo?: ReadonlySet<Account>
}

/** An event that reached a disk. */
export interface Stored {
  publication: Publication
  source: string
  position: number
  stamp: number
  /** Counts up through all logs. */
  order: number
  /** How often its log had been wiped or restored before. */
  history: number
  trimmed: boolean
  /** A backup has brought it back since it was trimmed. This many accounts had been opened by then. */
  trimmedFor: number
  /** Its disk was wiped, or restored from before it. */
  erased: boolean
}

/** One subscription, and what it is owed. */
export interface Account {
  number: number
  name: string
  selection: Selection
  /** A durable subscription has many over its life. */
  readers: Reader[]
  /** Replays from this stamp. */
  since: number | undefined
  /** The number of events stored when `subscribe` was called, and of publications made when it resolved. */
  storedBefore: number
  owedFrom: number | undefined
  closed: boolean
  received: Set<Stored>
  latest: Map<string, Stored>
}

/** What a log held when it was backed up: the first `order` events of all logs, less those that were trimmed. */
export interface Backup {
  order: number
  trimmed: ReadonlySet<Stored>
}

/** What one central broker that never fails would know: all that was published and stored, and who is owed what. */
export class Model {
  readonly publications: Publication[] = []
  readonly stored: Stored[] = []
  readonly accounts: Account[] = []
  /** The first broken promise. It is kept, since a throw inside a client's callback could be swallowed. */
  failure: unknown
  /** Logs that were ever wiped or restored, and how often. */
  readonly disturbed = new Map<string, number>()
  /** Whether any broker's clock was ever stepped. */
  skewed = false
  /** The types that queries publish. */
  readonly resultTypes = new Set<string>()
  private readonly batches = new Map<string, Stored[]>()
  /** For each log, the accounts that were live when its latest commit began. */
  private readonly liveAtCommit = new Map<string, Set<Account>>()
  private readonly lastOfPublisher = new Map<string, number>()

  guard(check: () => void): void {
    try {
      check()
    } catch (error) {
      this.failure ??= error
    }
  }

  publish(publisher: string, type: string, event: { data: Data; json: string }): Publication {
    const publication = { index: this.publications.length, publisher, type, ...event, copies: [] }
    this.publications.push(publication)
    return publication
  }

  acknowledged(publication: Publication): void {
    publication.outcome = 'acknowledged'
    assert(publication.copies.length > 0, `Promise 1: #${publication.index} was acknowledged before it was stored`)
  }

  beganCommit(source: string): void {
    this.liveAtCommit.set(source, new Set(this.accounts.filter(({ owedFrom }) => owedFrom !== undefined)))
  }

  committed(source: string, { batches = [], trims = [] }: Commit): void {
    const keyOf = ({ type, chunk }: { type: number; chunk: number }): string => `${source} ${type} ${chunk}`
    for (const trim of trims) for (const stored of this.batches.get(keyOf(trim)) ?? []) stored.trimmed = true
    const fresh: Stored[] = []
    for (const batch of batches) {
      const block = decodeBatch(batch)!
      const before = this.batches.get(keyOf(batch))?.filter(({ erased }) => !erased) ?? []
      // Retention may write a batch again with fewer events.
      for (const stored of before) stored.trimmed = !block.positions.includes(stored.position)
      if (before.length > 0 || block.types[0]!.startsWith('$')) continue
      const events = block.positions.map((position, at) => {
        const state = {
          order: 0,
          history: this.historyOf(source),
          trimmed: false,
          trimmedFor: 0,
          erased: false,
        }
        return { publication: this.publicationAt(block, at, source), source, position, stamp: batch.stamp, ...state }
      })
      this.batches.set(keyOf(batch), events)
      fresh.push(...events)
    }
    for (const stored of fresh.sort((a, b) => a.position - b.position)) this.store(stored)
  }

  resultsOf(type: string): Publication[] {
    return this.publications.filter((publication) => publication.type === type)
  }

  historyOf(source: string): number {
    return this.disturbed.get(source) ?? 0
  }

  backUp(): Backup {
    return { order: this.stored.length, trimmed: new Set(this.stored.filter(({ trimmed }) => trimmed)) }
  }

  /** The log has gone back to a backup, or to nothing. */
  erased(source: string, backup?: Backup): void {
    this.disturbed.set(source, this.historyOf(source) + 1)
    for (const stored of this.stored) {
      if (stored.source !== source) continue
      if (!backup || stored.order >= backup.order) stored.erased = true
      else if (stored.trimmed && !stored.erased && !backup.trimmed.has(stored)) {
        Object.assign(stored, { trimmed: false, trimmedFor: this.accounts.length })
      }
    }
    for (const key of this.lastOfPublisher.keys()) if (key.endsWith(` ${source}`)) this.lastOfPublisher.delete(key)
  }

  /** An account that `verify` checks. */
  open(name: string, selection: Selection, since: number | undefined): Account {
    this.accounts.push(this.account(name, selection, since))
    return this.accounts.at(-1)!
  }

  account(name: string, selection: Selection, since?: number): Account {
    const progress = { number: this.accounts.length, storedBefore: this.stored.length, owedFrom: undefined }
    return { name, selection, since, ...progress, closed: false, readers: [], received: new Set(), latest: new Map() }
  }

  /** The stored event that this is. After a restore two may share a position, and `seen` tells them apart. */
  identify({ name, selection }: Account, event: Event, seen: ReadonlySet<Stored>): Stored {
    const copies = this.resultTypes.has(event.type) ? this.stored : this.publications[Number(event.subject)]!.copies
    const twins = copies.filter(({ source, position }) => source === event.source && position === event.position)
    const stored = twins.findLast((twin) => !seen.has(twin)) ?? twins.at(-1)
    assert(stored, `Promise 1: ${name} got #${event.subject}, which is on no disk at ${event.source}:${event.position}`)
    const { type, data, json } = stored.publication
    assert(event.json === json && event.type === type, `Promise 7: ${name} got ${describe(stored)} changed`)
    assert(selection.takes(type, data), `${name} got ${describe(stored)}, which it does not match`)
    return stored
  }

  delivered(account: Account, event: Event): void {
    const { name, received, latest } = account
    const stored = this.identify(account, event, received)
    assert(!received.has(stored), `Promise 2: ${name} got ${describe(stored)} twice`)
    const last = latest.get(stored.source)
    assert(!last || last.order < stored.order, `Promise 2: ${name} got ${describe(stored)} out of order`)
    received.add(stored)
    latest.set(stored.source, stored)
  }

  /** With `exact`, a subscriber may get nothing from before it asked; otherwise a start may err early. */
  verify(exact: boolean): void {
    if (this.failure) throw this.failure
    for (const { index, outcome, copies } of this.publications) {
      assert(outcome, `The publish of #${index} never settled`)
      assert(outcome !== 'refused' || copies.length === 0, `Promise 1: #${index} was refused, but was stored`)
    }
    for (const account of this.accounts) {
      assert(account.closed || account.owedFrom !== undefined, `${account.name} never became live`)
      const { ended } = account.readers.at(-1)!
      assert(account.closed || !ended, `${account.name} ended: ${ended?.error}`)
      const gaps = account.readers.flatMap((reader) => reader.gaps)
      for (const stored of this.stored) verifyDelivery(account, stored, gaps, exact)
      for (const gap of gaps) this.verifyGap(account, gap)
    }
  }

  verifyGap(account: Account, gap: Gap): void {
    const trimmed = this.stored.some((stored) => stored.source === gap.source && wasTrimmedFor(account, stored))
    const founded = gap.reason === 'retention' ? trimmed : this.disturbed.has(gap.source)
    assert(founded, `${account.name} was told of a false gap, ${JSON.stringify(gap)}`)
  }

  private publicationAt(block: Block, at: number, source: string): Publication {
    const [type, subject] = [block.types[at]!, block.attributes(at)?.subject]
    if (!this.resultTypes.has(type)) return this.publications[Number(subject)]!
    const json = block.json(at)
    return Object.assign(this.publish(type, type, { data: JSON.parse(json), json }), {
      subject,
      outcome: 'acknowledged',
      owedTo: this.liveAtCommit.get(source),
    })
  }

  private store(stored: Stored): void {
    const { publication, source } = stored
    stored.order = this.stored.push(stored) - 1
    const twin = publication.copies.find((copy) => !copy.erased || copy.source !== source)
    publication.copies.push(stored)
    assert(!twin, `Promise 2: ${describe(stored)} had been stored already, as ${twin && describe(twin)}`)
    const key = `${publication.publisher} ${source}`
    assert((this.lastOfPublisher.get(key) ?? -1) < publication.index, `${describe(stored)} was stored out of order`)
    this.lastOfPublisher.set(key, publication.index)
  }
}

export function verifyDelivery(account: Account, stored: Stored, gaps: Gap[], exact: boolean): void {
  const { name, selection, since, received, owedFrom = Number.POSITIVE_INFINITY } = account
  const { publication, source, position } = stored
  const replayed = since !== undefined && stored.stamp >= since
  if (received.has(stored)) {
    const early = stored.order < account.storedBefore && !replayed
    assert(!exact || !early, `${name} got ${describe(stored)}, from before it subscribed`)
    return
  }
  // What was trimmed before a replay reached it was never promised.
  const trimmed = wasTrimmedFor(account, stored)
  const owed = (publication.owedTo?.has(account) ?? publication.index >= owedFrom) || (replayed && !trimmed)
  const passed = !account.closed || stored.order < (account.latest.get(source)?.order ?? -1)
  if (!owed || !passed || stored.erased || !selection.takes(publication.type, publication.data)) return
  const told = gaps.some(
    (gap) =>
      gap.reason === 'retention' &&
      gap.source === source &&
      gap.type === publication.type &&
      gap.from <= position &&
      position <= gap.to &&
      stored.stamp <= gap.stamp,
  )
  assert(told && trimmed, `Promises 2 and 3: ${name} never got ${describe(stored)}`)
}

/** A restore that brings an event back comes too late for those who found it gone. */
function wasTrimmedFor({ number }: Account, { trimmed, trimmedFor }: Stored): boolean {
  return trimmed || number < trimmedFor
}

export function describe({ publication, source, position, trimmed }: Stored): string {
  return `#${publication.index} (${publication.type} at ${source}:${position}${trimmed ? ', trimmed' : ''})`
}

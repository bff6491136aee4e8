import assert from 'node:assert/strict'
import { decodeBatch } from '../../src/storage/batch.js'
import type { Commit } from '../../src/storage/store.js'
import type { Event, Reader } from './reader.js'
import type { Data, Selection } from './workload.js'

/** One call of `publish`. Its index travels as the event's subject, so that the data need not be unique. */
export interface Publication {
  index: number
  publisher: string
  type: string
  data: Data
  json: string
  outcome?: 'acknowledged' | 'refused' | 'uncertain'
  copies: Stored[]
}

/** An event that reached a disk. */
export interface Stored {
  publication: Publication
  source: string
  position: number
  stamp: number
  /** Counts up through all logs. */
  order: number
  trimmed: boolean
  /** Its disk was wiped, or restored from before it. */
  erased: boolean
}

/** One subscription, and what it is owed. */
export interface Account {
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

/** What one central broker that never fails would know: all that was published and stored, and who is owed what. */
export class Model {
  readonly publications: Publication[] = []
  readonly stored: Stored[] = []
  readonly accounts: Account[] = []
  /** The first broken promise. It is kept, since a throw inside a client's callback could be swallowed. */
  failure: unknown
  /** Logs that were ever wiped or restored. */
  private readonly disturbed = new Set<string>()
  private readonly batches = new Map<string, Stored[]>()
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
        const publication = this.publications[Number(block.attributes(at)!.subject)]!
        return { publication, source, position, stamp: batch.stamp, order: 0, trimmed: false, erased: false }
      })
      this.batches.set(keyOf(batch), events)
      fresh.push(...events)
    }
    for (const stored of fresh.sort((a, b) => a.position - b.position)) this.store(stored)
  }

  /** The log has lost all that was stored after the first `order` events of all logs. */
  erased(source: string, order: number): void {
    this.disturbed.add(source)
    for (const stored of this.stored.slice(order)) if (stored.source === source) stored.erased = true
    for (const key of this.lastOfPublisher.keys()) if (key.endsWith(` ${source}`)) this.lastOfPublisher.delete(key)
  }

  open(name: string, selection: Selection, since: number | undefined): Account {
    const progress = { storedBefore: this.stored.length, owedFrom: undefined, closed: false }
    const account: Account = {
      name,
      selection,
      since,
      ...progress,
      readers: [],
      received: new Set(),
      latest: new Map(),
    }
    this.accounts.push(account)
    return account
  }

  /** The stored event that this is. After a restore two may share a position, and `seen` tells them apart. */
  identify({ name, selection }: Account, event: Event, seen: ReadonlySet<Stored>): Stored {
    const { type, data, json, copies } = this.publications[Number(event.subject)]!
    const twins = copies.filter(({ source, position }) => source === event.source && position === event.position)
    const stored = twins.findLast((twin) => !seen.has(twin)) ?? twins.at(-1)
    assert(stored, `Promise 1: ${name} got #${event.subject}, which is on no disk at ${event.source}:${event.position}`)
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
      for (const stored of this.stored) verifyDelivery(account, stored, exact)
      for (const gap of gapsOf(account)) {
        const trimmed = this.stored.some(({ source, trimmed }) => source === gap.source && trimmed)
        const founded = gap.reason === 'retention' ? trimmed : this.disturbed.has(gap.source)
        assert(founded, `${account.name} was told of a false gap, ${JSON.stringify(gap)}`)
      }
    }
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

function verifyDelivery(account: Account, stored: Stored, exact: boolean): void {
  const { name, selection, since, received, owedFrom = Number.POSITIVE_INFINITY } = account
  const { publication, source, position } = stored
  const replayed = since !== undefined && stored.stamp >= since
  if (received.has(stored)) {
    const early = stored.order < account.storedBefore && !replayed
    assert(!exact || !early, `${name} got ${describe(stored)}, from before it subscribed`)
    return
  }
  // What was trimmed before a replay reached it was never promised.
  const owed = publication.index >= owedFrom || (replayed && !stored.trimmed)
  const passed = !account.closed || stored.order < (account.latest.get(source)?.order ?? -1)
  if (!owed || !passed || stored.erased || !selection.takes(publication.type, publication.data)) return
  const told = gapsOf(account).some(
    (gap) =>
      gap.reason === 'retention' &&
      gap.source === source &&
      gap.type === publication.type &&
      gap.from <= position &&
      position <= gap.to,
  )
  assert(told && stored.trimmed, `Promises 2 and 3: ${name} never got ${describe(stored)}`)
}

function gapsOf({ readers }: Account): Reader['gaps'] {
  return readers.flatMap(({ gaps }) => gaps)
}

export function describe({ publication, source, position, trimmed }: Stored): string {
  return `#${publication.index} (${publication.type} at ${source}:${position}${trimmed ? ', trimmed' : ''})`
}

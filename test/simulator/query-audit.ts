import assert from 'node:assert/strict'
import type { Gap } from '../../src/protocol/position.js'
import { type Account, describe, type Model, type Stored, verifyDelivery } from './model.js'
import type { Chained, Row, Source } from './query-models.js'

/** A gap at which a query paused, and how often its log had been wiped or restored by then. */
export type NamedGap = Gap & { history: number }

/** What is published on `NAME.rejected`. */
interface Rejection {
  reason: string
  type: string
  source: string
  data: Row
}

/** Checks what queries have stored in their hosts' logs. Each row of an input must be used once, or rejected once. */
export class QueryAudit {
  private readonly model: Model
  private readonly calm: boolean

  constructor(model: Model, calm: boolean) {
    this.model = model
    this.calm = calm
  }

  /** `gaps` are those at which the query has paused. */
  verifySource({ name, partition, expected }: Source, owed: Account, gaps: NamedGap[]): void {
    const account = { ...owed, received: new Set<Stored>() }
    const use = (subject: string | undefined, source: string, stamp?: number): Stored => {
      const { copies, type, data } = this.model.publications[Number(subject)]!
      const twins = copies.filter((copy) => copy.source === source && (stamp ?? copy.stamp) === copy.stamp)
      const stored = twins.findLast((twin) => !account.received.has(twin))
      assert(stored, `Promise 6: ${name} used #${subject} of ${source} more often than it was stored`)
      assert(account.selection.takes(type, data), `${name} used ${describe(stored)}, which it does not match`)
      account.received.add(stored)
      return stored
    }
    const latest = new Map<string, number>()
    const results = this.dataOf<Row>(name)
    const rows = results.map(({ n, origin, at, key }) => {
      const stored = use(n, origin, at)
      const lane = partition === 'key' ? `${origin} ${key}` : origin
      const inOrder = (latest.get(lane) ?? -1) < stored.order || this.model.disturbed.has(origin)
      assert(inOrder, `${name} used ${describe(stored)} out of order`)
      latest.set(lane, stored.order)
      return { n, origin, at, ...stored.publication.data }
    })
    assertSame(name, results, expected(rows))
    for (const { subject, data } of this.model.resultsOf(`${name}.rejected`)) {
      const rejection = data as unknown as Rejection
      use(subject, rejection.source)
      this.verifyRejection(name, rejection, rejection.source, partition === 'key')
    }
    const told = gaps.map((gap) => widened(gap, account.received, this.model.stored))
    for (const stored of this.model.stored) verifyDelivery(account, stored, told, this.calm)
    for (const gap of gaps) this.model.verifyGap(account, gap)
  }

  verifyChained({ name, inputs, expected }: Chained): void {
    const rows = inputs.map((input) => this.dataOf<Row>(input))
    for (const rejection of this.dataOf<Rejection>(`${name}.rejected`)) {
      const { n, at, origin } = rejection.data
      const input = rows[inputs.indexOf(rejection.type)]!
      const index = input.findLastIndex((row) => row.n === n && row.at === at)
      assert(index >= 0, `Promise 6: ${name} rejected #${n} more often than it was given it`)
      input.splice(index, 1)
      this.verifyRejection(name, rejection, origin, inputs.length > 1)
    }
    const results = this.revised(name)
    // A key with nothing pending may be forgotten. If its origin's time then goes back, it starts again with those rows.
    const mayStartAgain = this.model.disturbed.size > 0
    if (mayStartAgain && differenceOf(results, expected(...rows)) === undefined) return
    assertSame(name, results, expected(...rows.map((input) => input.toSorted((a, b) => a.at - b.at))))
  }

  /** A key that one log feeds waits for it, so its rows are late only if that log's time has gone back. */
  private verifyRejection(name: string, { reason }: Rejection, origin: string, isShared: boolean): void {
    const { disturbed, skewed } = this.model
    const mayBeLate = disturbed.has(origin) || (isShared && !this.calm)
    const founded = reason.startsWith('late:') ? mayBeLate : reason.startsWith('from the future:') && skewed
    assert(founded, `${name} rejected a row of ${origin} without cause: ${reason}`)
  }

  /** The results, with each revision in place of the window that it replaces. */
  private revised(name: string): object[] {
    const results: Record<string, unknown>[] = []
    for (const { _revision, ...result } of this.dataOf<Record<string, unknown>>(name)) {
      const at = _revision
        ? results.findIndex((old) => old.origin === result.origin && old.opened === result.opened)
        : -1
      if (at >= 0) results[at] = result
      else results.push(result)
    }
    return results
  }

  private dataOf<Data>(type: string): Data[] {
    return this.model.resultsOf(type).map(({ json }) => {
      const { _partial, ...data } = JSON.parse(json)
      assert(!_partial || !this.calm, `${type} gave a partial result with no fault: ${json}`)
      return data
    })
  }
}

/**
 * Retention goes on while a query is paused, and a resumed query goes on from the first event that is still there. That
 * holds only within one history of the log.
 */
function widened(gap: NamedGap, used: ReadonlySet<Stored>, stored: Stored[]): Gap {
  const later = stored.filter(({ source, publication, position, history, erased }) => {
    const isOfKind = source === gap.source && publication.type === gap.type
    return isOfKind && position > gap.to && history <= gap.history && !erased
  })
  const end = later.find((one) => used.has(one)) ?? later.at(-1)
  return end ? { ...gap, to: end.position, stamp: Math.max(gap.stamp, end.stamp) } : gap
}

function assertSame(name: string, results: object[], expected: object[]): void {
  const difference = differenceOf(results, expected)
  assert(!difference, `Promise 6: ${name} ${difference}`)
}

function differenceOf(results: object[], expected: object[]): string | undefined {
  const extra = results.map((result) => JSON.stringify(result))
  const missing = expected
    .map((result) => JSON.stringify(result))
    .filter((result) => !extra.includes(result) || !extra.splice(extra.indexOf(result), 1))
  return missing.length + extra.length > 0 ? `lacks [${missing[0] ?? ''}] and has [${extra[0] ?? ''}]` : undefined
}

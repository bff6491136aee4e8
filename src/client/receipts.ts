import type { Block } from '../protocol/block.js'
import { type Clock, coalesced } from '../protocol/clock.js'
import { type Deferred, deferred } from '../protocol/deferred.js'
import type { Report } from '../protocol/durables.js'
import type { Event } from './event.js'

const CARRIED_LIMIT = 100_000

/** What has become of one delivery of an event, or of a gap notice. */
export interface Receipt {
  id: number
  /** The id means nothing on a later circuit. */
  circuit: number
  state: 'queued' | 'handed' | 'acknowledged' | 'retried'
  readonly event: Event | undefined
  readonly stamp: number
}

/**
 * A member's reports to its host. What was with the application, or acknowledged and not yet stored, when the circuit
 * broke is carried over: when the host sends it again, the application does not see it again.
 */
export class Receipts {
  circuit = 0
  private readonly send: (report: Report) => void
  private readonly sendSoon: () => void
  private readonly open = new Set<Receipt>()
  private readonly carried = new Map<string, Receipt>()
  private readonly unstored = new Map<number, { receipts: Receipt[]; stored: Deferred<void> }>()
  private touched: Receipt[] = []
  private retried: Report['retried'] = []
  private recall = false
  private gathering: Deferred<void> | undefined
  private last: Promise<void> = Promise.resolve()
  private lastReport = 0
  private run: number | undefined
  private firstCircuitOfRun = 0
  private connected = false
  private ended = false

  constructor(clock: Clock, send: (report: Report) => void) {
    this.send = send
    this.sendSoon = coalesced(clock, () => this.report())
  }

  joined(run: number): void {
    if (run !== this.run) {
      this.carried.clear()
      this.firstCircuitOfRun = this.circuit
    }
    this.run = run
    this.connected = true
    if (this.gathering) this.sendSoon()
  }

  /** Returns the indexes of the events that the application has not had from an earlier circuit. */
  sift(log: string, ids: number[], block: Block): number[] {
    const fresh: number[] = []
    for (let at = 0; at < block.count; at++) {
      const key = this.carried.size > 0 ? keyOf(log, block.positions[at]!, block.stamps[at]!) : ''
      const receipt = this.carried.get(key)
      this.carried.delete(key)
      if (!receipt || receipt.state === 'retried') {
        fresh.push(at)
        continue
      }
      receipt.id = ids[at]!
      receipt.circuit = this.circuit
      if (receipt.state === 'handed') this.open.add(receipt)
      this.touch(receipt)
    }
    return fresh
  }

  hand(receipt: Receipt): void {
    receipt.state = 'handed'
    this.open.add(receipt)
    this.touch(receipt)
  }

  acknowledge(receipt: Receipt): void {
    if (receipt.state !== 'handed') return
    receipt.state = 'acknowledged'
    this.open.delete(receipt)
    if (this.touched.at(-1) !== receipt) this.touch(receipt)
  }

  /** Returns whether the host will be told. */
  retry(receipt: Receipt, delayMs: number | undefined, recall: boolean): boolean {
    if (receipt.state !== 'handed') return false
    receipt.state = 'retried'
    this.open.delete(receipt)
    if (receipt.circuit !== this.circuit) return false
    this.retried.push([receipt.id, delayMs ?? null])
    this.recall ||= recall
    this.touch(receipt)
    return true
  }

  /** Resolves once all that has been acknowledged so far is on disk. */
  allStored(): Promise<void> {
    return this.last
  }

  stored(report: number): void {
    for (const [number, { stored }] of this.unstored) {
      if (number > report) break
      this.unstored.delete(number)
      stored.resolve()
    }
  }

  broken(): void {
    const unstored = [...this.unstored.values()]
    const unsure = [...unstored.flatMap(({ receipts }) => receipts), ...this.touched]
    for (const receipt of [...unsure, ...this.open]) {
      const { event, stamp, circuit } = receipt
      if (event && circuit === this.circuit) this.carried.set(keyOf(event.source, event.position, stamp), receipt)
    }
    for (const key of this.carried.keys()) {
      if (this.carried.size <= CARRIED_LIMIT) break
      this.carried.delete(key)
    }
    if (unstored.length > 0) this.gather()
    for (const { stored } of unstored) this.gathering!.promise.then(stored.resolve)
    this.unstored.clear()
    this.open.clear()
    this.touched = [...new Set(unsure)].filter(({ state }) => state === 'acknowledged')
    this.retried = []
    this.recall = this.connected = false
    this.circuit++
  }

  end(): void {
    this.ended = true
    this.stored(Number.POSITIVE_INFINITY)
    this.gathering?.resolve()
  }

  private touch(receipt: Receipt): void {
    if (this.ended) return
    this.touched.push(receipt)
    this.gather()
  }

  private gather(): void {
    if (this.gathering) return
    this.gathering = deferred()
    this.last = this.gathering.promise
    this.sendSoon()
  }

  private report(): void {
    if (!this.connected || !this.gathering || this.ended) return
    const current = this.touched.filter(({ circuit }) => circuit === this.circuit)
    const idsOf = (state: Receipt['state']): number[] =>
      current.filter((each) => each.state === state).map(({ id }) => id)
    const earlier: Report['earlier'] = []
    for (const { event, stamp, circuit, state } of this.touched) {
      const carried = circuit !== this.circuit && circuit >= this.firstCircuitOfRun && state === 'acknowledged'
      if (carried && event) earlier.push([event.source, event.position, stamp])
    }
    const { retried, recall } = this
    this.unstored.set(++this.lastReport, { receipts: this.touched, stored: this.gathering })
    this.touched = []
    this.retried = []
    this.recall = false
    this.gathering = undefined
    this.send({
      report: this.lastReport,
      acked: idsOf('acknowledged'),
      earlier,
      handed: idsOf('handed'),
      retried,
      recall,
    })
  }
}

function keyOf(log: string, position: number, stamp: number): string {
  return `${position} ${stamp} ${log}`
}

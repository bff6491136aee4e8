import type { BrokerReport, Overlay } from '../../../protocol/inspection.js'
import type { LinkStatus } from '../../../protocol/status.js'
import { Rates, sum } from '../rates.js'

const HISTORY_POINTS = 60

export interface Broker {
  name: string
  reachable: boolean
  isLeaf: boolean
  report: BrokerReport | undefined
  /** Events stored in its log, a second. */
  published: number | undefined
}

/** Both ends' accounts of one link. Between a hub and its leaf, `from` is the hub. */
export interface Link {
  from: string
  to: string
  isToLeaf: boolean
  up: boolean
  error: string | undefined
  forth: number | undefined
  back: number | undefined
  bytes: number | undefined
  backlog: number
}

export interface Network {
  brokers: Broker[]
  links: Link[]
  omitted: number
  /** Totals a second, oldest first. */
  published: number[]
  carried: number[]
}

export const carriedBy = ({ forth, back }: Link): number | undefined => sum([forth, back])

/** Turns each survey of the overlay into rates, against those before it. */
export class NetworkWatch {
  private readonly rates = new Rates()
  private published: number[] = []
  private carried: number[] = []

  see({ brokers: known, omitted }: Overlay): Network {
    const links = this.linksOf(known, omitted)
    const leaves = new Set(links.flatMap(({ isToLeaf, to }) => (isToLeaf ? to : [])))
    const brokers = new Map<string, Broker>()
    for (const { name, reachable, report } of known) {
      const published = report && this.rates.of(name, report.position, report.atMs)
      brokers.set(name, { name, reachable, report, published, isLeaf: leaves.has(name) })
    }
    // One that has never answered is known only by the address that is dialled.
    for (const name of links.flatMap(({ from, to }) => [from, to])) {
      if (brokers.has(name)) continue
      brokers.set(name, { name, reachable: false, report: undefined, published: undefined, isLeaf: leaves.has(name) })
    }
    this.rates.endRound()
    const published = sum([...brokers.values()].map((broker) => broker.published))
    if (published !== undefined) {
      this.published = [...this.published, published].slice(-HISTORY_POINTS)
      this.carried = [...this.carried, sum(links.map(carriedBy)) ?? 0].slice(-HISTORY_POINTS)
    }
    return { brokers: [...brokers.values()], links, omitted, published: this.published, carried: this.carried }
  }

  private linksOf(known: Overlay['brokers'], omitted: number): Link[] {
    const shown = new Set(known.map(({ name }) => name))
    const links = new Map<string, Link>()
    for (const { name, report } of known) {
      for (const status of report?.links ?? []) {
        if (omitted > 0 && status.up && !shown.has(status.name)) continue
        const link = this.linkOf(name, status, report!.atMs)
        const key = `${link.from}\n${link.to}`
        const other = links.get(key)
        if (!other) links.set(key, link)
        else {
          other.up &&= link.up
          other.error ??= link.error
          other.backlog += link.backlog
        }
      }
    }
    return [...links].sort(([a], [b]) => a.localeCompare(b)).map(([, link]) => link)
  }

  private linkOf(owner: string, status: LinkStatus, atMs: number): Link {
    const { name, role, up, error, backlog } = status
    const rateOf = (what: string, total: number) => this.rates.of(`${owner}\n${name}\n${what}`, total, atMs)
    const sent = rateOf('out', status.eventsOut)
    const received = rateOf('in', status.eventsIn)
    const ends =
      role === 'leaf' || (role === 'peer' && owner < name)
        ? { from: owner, to: name, forth: sent, back: received }
        : { from: name, to: owner, forth: received, back: sent }
    return {
      ...ends,
      isToLeaf: role !== 'peer',
      up,
      error,
      backlog,
      bytes: rateOf('bytes', status.bytesIn + status.bytesOut),
    }
  }
}

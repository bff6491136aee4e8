import * as z from 'zod'
import { call } from '../../../protocol/circuits.js'
import { isWorkerOf } from '../../../protocol/names.js'
import { claimedPart, claimedQuery } from '../../../protocol/queries.js'
import type { Entry } from '../../../routing/directory.js'
import type { Router } from '../../../routing/router.js'
import type { Fitness } from './orders.js'
import { disclosed, type Placed, type Placement, streamsOf } from './placement.js'

/** Held by every broker that is being emptied of queries. */
export const DRAINING_CLAIM = 'draining'

/** The network as a keeper sees it. */
export class Brokers {
  constructor(
    private readonly router: Router,
    private readonly isLeaf: boolean,
    private readonly hasDisk: boolean,
  ) {}

  async ask<Value>(to: string, service: string, args: unknown, schema: z.ZodType<Value>): Promise<Value> {
    return (await call(this.router.services.open, { service, to, args }, schema)).value
  }

  async tell(to: string, service: string, args: unknown): Promise<void> {
    await this.ask(to, service, args, z.unknown())
  }

  /** Throws unless that broker could run a part. */
  check(name: string, statement: Placed, terms: Omit<Fitness, 'statement'> = {}): Promise<void> {
    return this.tell(name, 'part.check', { ...terms, statement: disclosed(statement) })
  }

  isKnown(name: string): boolean {
    return this.router.directory.routes.has(name)
  }

  /** The holders that may have something to discard. One that has been forgotten would be waited for without end. */
  leftWith({ holders, lost }: Placement): string[] {
    return holders.filter((name) => !lost.includes(name) || this.isKnown(name))
  }

  isReachable(name: string): boolean {
    return this.router.directory.routes.get(name)?.reachable ?? false
  }

  isPeer(name: string): boolean {
    const entry = this.router.directory.routes.get(name)
    if (this.isLeaf || !entry) return false
    return !entry.listing || (entry.listing.role === 'peer' && entry.listing.name === name)
  }

  /** A worker is drained with its broker. */
  isDraining(name: string): boolean {
    const broker = name.slice(0, name.lastIndexOf('/'))
    return this.saysDraining(name) || (isWorkerOf(name, broker) && this.isPeer(name) && this.saysDraining(broker))
  }

  saysDraining(name: string): boolean {
    return this.router.directory.routes.get(name)?.claims.has(DRAINING_CLAIM) ?? false
  }

  workers(): string[] {
    return this.entries
      .map(({ name }) => name)
      .filter((name) => isWorkerOf(name, this.router.name) && this.isPeer(name) && this.isReachable(name))
  }

  originsOf(statement: Placed): string[] {
    const types = streamsOf(statement)
    return this.entries.filter((entry) => types.some((type) => entry.offers(type))).map(({ name }) => name)
  }

  /** The peers that take work, the least busy first. An origin has the work of storing and matching the input already. */
  takers(statement?: Placed): string[] {
    const origins = new Set(statement && this.originsOf(statement))
    const loadOf = ({ name, claims }: Entry) => {
      const queries = [...claims.keys()].flatMap((claim) => claimedPart(claim) ?? claimedQuery(claim) ?? [])
      return new Set(queries.filter((query) => query !== statement?.name)).size + (origins.has(name) ? 0.5 : 0)
    }
    return this.entries
      .filter(({ name, reachable }) => reachable && this.isPeer(name) && !this.isDraining(name))
      .map((entry) => ({ name: entry.name, load: loadOf(entry) }))
      .sort((a, b) => a.load - b.load || (a.name < b.name ? -1 : 1))
      .map(({ name }) => name)
  }

  /** Where the parts should be. Those that can stay do. With too few brokers, there are fewer parts. */
  async choose(statement: Placed, holders: readonly string[]): Promise<string[]> {
    const { at, parallelism } = statement
    if (at !== undefined) return [at]
    const mayStay = (name: string) => !this.isDraining(name) && (parallelism === 1 || this.isPeer(name))
    const chosen = holders.filter(mayStay).slice(0, parallelism)
    for (const name of chosen.length < parallelism ? this.takers(statement) : []) {
      if (chosen.length === parallelism) break
      if (!chosen.includes(name) && (await this.isFit(name, statement))) chosen.push(name)
    }
    return chosen.length > 0 ? chosen : holders.length > 0 ? [...holders] : [this.router.name]
  }

  private isFit(name: string, statement: Placed): Promise<boolean> {
    return this.check(name, statement, { needsDisk: this.hasDisk }).then(
      () => true,
      () => false,
    )
  }

  private get entries(): Entry[] {
    return [...this.router.directory.routes.values()]
  }
}

import { Block } from '../../../protocol/block.js'
import { type Drainage, drainageSchema } from '../../../protocol/queries.js'
import { getJson, jsonChange } from '../../../storage/stored-json.js'
import type { HostedQuery } from '../hosted-query.js'
import { DRAINING_CLAIM } from './brokers.js'
import { runsAtSources } from './placement.js'
import type { Placements } from './placements.js'
import { noteOn } from './report.js'

const DRAINING_KEY = 'queries/draining'

/** Empties this broker of queries. It only says that it is draining; each query's keeper sees that, and moves it. */
export class Evacuation {
  private isLeaving = false

  constructor(private readonly placements: Placements) {}

  async open(isLeaving = false): Promise<void> {
    const { store, router } = this.placements.host.context
    this.isLeaving = isLeaving
    if (isLeaving || (await getJson(store, DRAINING_KEY))) router.claims.share(DRAINING_CLAIM)
  }

  /** It lasts through restarts, and takes in the broker's workers. */
  async drain(isOn: boolean): Promise<Drainage> {
    const { brokers, host } = this.placements
    if (isOn !== brokers.saysDraining(host.context.router.name) && !this.isLeaving) await this.turn(isOn)
    return this.drainage()
  }

  async drainage(): Promise<Drainage> {
    const { host, brokers } = this.placements
    const all = await Promise.all(brokers.workers().map((name) => brokers.ask(name, 'drainage', {}, drainageSchema)))
    await this.dislodge([...host.queries.keys()])
    if (this.isOn) all.push(this.remaining())
    const distinct = (list: keyof Drainage) => [
      ...new Map(all.flatMap((each) => each[list]).map((query) => [query.name, query])).values(),
    ]
    return { moving: distinct('moving'), staying: distinct('staying') }
  }

  /** Gives those that run here whole a keeper, if they are to leave. */
  async dislodge(names: readonly string[]): Promise<void> {
    const { host } = this.placements
    for (const name of this.isOn ? names : []) {
      await host.inTurn(async () => {
        if (!host.hasWhole(name) || this.whyStays(host.named(name)) !== undefined) return
        void (await this.placements.adopt(host.named(name))).settle()
      })
    }
  }

  private async turn(isOn: boolean): Promise<void> {
    const { log, router } = this.placements.host.context
    await log.append(Block.empty, [isOn ? jsonChange(DRAINING_KEY, true) : [DRAINING_KEY, undefined]])
    if (!isOn) return router.claims.release(DRAINING_CLAIM)
    router.claims.share(DRAINING_CLAIM)
    await router.claims.spread()
  }

  private get isOn(): boolean {
    return this.placements.brokers.isDraining(this.placements.host.context.router.name)
  }

  private remaining(): Drainage {
    const { host, keepers, brokers } = this.placements
    const moving = new Map<string, string | undefined>()
    const staying = new Map<string, string>()
    for (const [name, query] of host.queries) {
      const reason = this.whyStays(query)
      if (reason === undefined) moving.set(name, undefined)
      else staying.set(name, reason)
    }
    for (const keeper of keepers.values()) {
      const { name, at } = keeper.placement.wanted
      if (!this.hasTakers) staying.set(name, staying.get(name) ?? NO_TAKERS)
      else if (at !== host.context.router.name) moving.set(name, noteOn(keeper, brokers))
    }
    const listed = <Reason>(all: Map<string, Reason>) => [...all].map(([name, reason]) => ({ name, reason }))
    return { moving: listed(moving), staying: listed(staying) }
  }

  private get hasTakers(): boolean {
    return this.placements.brokers.takers().length > 0
  }

  private whyStays({ compiled }: HostedQuery): string | undefined {
    if (!compiled) return 'it does not compile here'
    const { options } = compiled.plan
    if (compiled.table) return "a table's rows stay at their broker; remove it, and apply it at another"
    if (runsAtSources(options)) return 'it runs at every origin of its input'
    if (options.at !== undefined) return `it is placed here by at = '${options.at}'`
    if (this.placements.isLeaf) return "a leaf's queries move only when they are applied with at = 'name'"
    return this.hasTakers ? undefined : NO_TAKERS
  }
}

const NO_TAKERS = 'no other broker takes queries'

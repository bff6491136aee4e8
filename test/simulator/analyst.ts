import assert from 'node:assert/strict'
import { DEFINITIONS, type Definition } from '../../src/broker-node/queries/stored.js'
import type { CovercastError } from '../../src/protocol/errors.js'
import { decodeBatch } from '../../src/storage/batch.js'
import type { Commit } from '../../src/storage/store.js'
import type { Application } from './application.js'
import type { Account } from './model.js'
import { type NamedGap, QueryAudit } from './query-audit.js'
import { CHAINED, type Chained, randomSources, type Source } from './query-models.js'
import type { Context } from './team.js'
import type { Users } from './users.js'
import { everythingOf } from './workload.js'

const ROUND_MS = 2500
const ROUNDS = 40
const PASSING_FAILURES = ['unreachable', 'closed', 'not_found', 'disk_full']

/** Applies queries before any fault, pauses and resumes them at random, and has their results checked in the end. */
export class Analyst {
  readonly hosts = new Set<string>()
  private readonly context: Context
  private readonly users: Users
  private readonly sources = new Map<Source, Account>()
  private readonly chained: Chained[] = []
  private readonly gaps = new Map<string, NamedGap[]>()
  private readonly paused = new Set<string>()
  private asking = 0

  constructor(context: Context, users: Users) {
    this.context = context
    this.users = users
  }

  get names(): string[] {
    return [...this.gaps.keys()]
  }

  /** A host keeps all of its log, so that whatever is missing from a chained query's input is a fault. */
  async applyAll(): Promise<void> {
    const { simulation, model } = this.context
    const { dice, sites } = simulation
    const lasting = this.users.applications.filter(({ broker }) => {
      const { memory, retention } = sites.get(broker!)!.options
      return !memory && !retention
    })
    if (lasting.length === 0) return
    this.chained.push(...CHAINED.filter(() => dice.chance(0.4)))
    const sources = randomSources(dice)
    const all = [...sources, ...this.chained]
    for (const query of dice.pick([all, all.toReversed()])) await this.apply(query, dice.pick(lasting))
    for (const source of sources)
      this.sources.set(source, { ...model.account(source.name, source.selection), owedFrom: 0 })
    await simulation.run(this.users.subscribe(dice.pick(this.users.applications), everythingOf(this.names)))
  }

  act(): void {
    const { dice } = this.context.simulation
    if (this.paused.size > 0 && dice.chance(0.7)) this.ask('resume', dice.pick([...this.paused]))
    else this.ask('pause', dice.pick(this.names))
  }

  private ask(action: 'pause' | 'resume', name: string): void {
    const { simulation, model, note } = this.context
    const { dice } = simulation
    note(`${name} is asked to ${action}`)
    this.asking++
    dice
      .pick(this.users.applications)
      .client.queries[action](name)
      .catch((error: CovercastError) => model.guard(() => assert(PASSING_FAILURES.includes(error.code), error)))
      .finally(() => this.asking--)
  }

  /** Notes results, pauses, and the gaps that those name. */
  committed({ batches = [], changes = [] }: Commit): void {
    const { model, note } = this.context
    for (const block of this.hosts.size > 0 ? batches.map((batch) => decodeBatch(batch)!) : []) {
      if (model.resultTypes.has(block.types[0]!))
        for (const at of block.types.keys()) note(`${block.types[0]} gives ${block.json(at)}`)
    }
    for (const [key, value] of changes) {
      if (!key.startsWith(DEFINITIONS) || !value) continue
      const { name, paused }: Definition = JSON.parse(Buffer.from(value).toString())
      assert(!paused || paused.onRequest || paused.gaps, `${name} paused: ${paused?.reason}`)
      note(`${name} is ${paused?.reason ?? 'running'}`)
      if (paused) this.paused.add(name)
      else this.paused.delete(name)
      for (const gap of paused?.gaps ?? []) this.gaps.get(name)!.push({ ...gap, history: model.historyOf(gap.source) })
    }
  }

  /** Resumes what has paused, and waits for the results that are owed. */
  async finish(): Promise<void> {
    const { simulation, model } = this.context
    await simulation.until(() => this.asking === 0)
    for (let round = 0; round < ROUNDS && !model.failure && !this.isComplete(); round++) {
      for (const name of [...this.paused]) this.ask('resume', name)
      await simulation.advance(ROUND_MS)
    }
  }

  verify(): void {
    const audit = new QueryAudit(this.context.model, this.context.calm)
    for (const [source, account] of this.sources) audit.verifySource(source, account, this.gaps.get(source.name)!)
    for (const query of this.chained) audit.verifyChained(query)
  }

  async removeAll(): Promise<void> {
    for (const { name } of [...this.chained, ...this.sources.keys()]) {
      await this.context.simulation.run(this.queries.remove(name))
    }
  }

  private get queries(): Application['client']['queries'] {
    return this.users.applications[0]!.client.queries
  }

  private async apply({ name, select }: Source | Chained, application: Application): Promise<void> {
    const { simulation, model, note } = this.context
    const sql = `CREATE QUERY ${name} WITH (max_wait = '${simulation.dice.pick(['3s', '20s'])}') AS ${select}`
    note(`at ${application.broker}: ${sql}`)
    model.resultTypes.add(name).add(`${name}.rejected`)
    this.gaps.set(name, [])
    this.hosts.add(application.broker!)
    await simulation.run(application.client.queries.apply(sql))
  }

  private isComplete(): boolean {
    try {
      this.verify()
      return this.paused.size === 0
    } catch {
      return false
    }
  }
}

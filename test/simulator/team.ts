import assert from 'node:assert/strict'
import type { DurableEvent } from '../../src/client/durable-subscription.js'
import type { CovercastError } from '../../src/protocol/errors.js'
import type { Application } from './application.js'
import { type Account, describe, type Model, type Stored } from './model.js'
import { Reader } from './reader.js'
import type { Simulation } from './simulation.js'
import { addressOf } from './site.js'
import type { Note } from './users.js'
import { randomSelection } from './workload.js'

export interface Context {
  simulation: Simulation
  model: Model
  note: Note
  calm: boolean
}

type Options = { durable: string } | { group: string; key?: string }

interface Member {
  name: string
  reader: Reader
  application: Application
  /** It has its process to itself, and so may be killed. */
  alone: boolean
  /** It has left, died or been taken over, or soon may be. */
  done: boolean
  seen: Set<Stored>
}

/** Up to two durable subscriptions or groups, made before any fault, so that no partition makes a second copy. */
export async function formTeams(context: Context, applications: Application[]): Promise<Team[]> {
  const { dice, sites } = context.simulation
  const lasting = applications.filter(({ broker }) => !sites.get(broker!)!.options.memory)
  const teams: Team[] = []
  for (const name of ['first', 'second']) {
    if (lasting.length === 0 || dice.chance(0.65)) continue
    const founder = dice.pick(lasting)
    const options = dice.pick<Options>([{ durable: name }, { group: name }, { group: name, key: 'key' }])
    const team = new Team(context, options, founder.broker!)
    for (const member of [founder, dice.pick(applications)]) await context.simulation.run(team.join(member, false))
    teams.push(team)
  }
  return teams
}

/**
 * The members of a durable subscription or a group, which come, go and die. Each event must be acknowledged by one of
 * them in the end; what they had only been given does not count.
 */
export class Team {
  readonly host: string
  private readonly context: Context
  private readonly options: Options
  private readonly account: Account
  private readonly members: Member[] = []
  private readonly given = new Set<Stored>()
  private readonly settled = new Set<Stored>()
  private readonly lastOfKey = new Map<string, Stored>()
  private joining = 0

  constructor(context: Context, options: Options, host: string) {
    this.context = context
    this.options = options
    this.host = host
    const selection = randomSelection(context.simulation.dice)
    this.account = context.model.open(Object.values(options).join(' by '), selection, undefined)
    context.note(`${JSON.stringify(options)} at ${host} asks for ${selection.types} "${selection.filter}"`)
  }

  act(): void {
    const { simulation, note } = this.context
    const member = simulation.dice.pick([undefined, ...this.members.filter(({ done }) => !done)])
    if (!member) {
      if (this.joining === 0) void this.recruit()
    } else if (simulation.dice.chance(0.4)) {
      note(`${member.name} stops reading`)
      member.reader.pauseFor(simulation.dice.between(100, 8000))
    } else this.dismiss(member, member.alone && simulation.dice.chance(0.6))
  }

  /** Makes sure of a member that will stay. */
  async staff(): Promise<void> {
    const { simulation } = this.context
    await simulation.until(() => this.joining === 0)
    // A member that died with a broker's silence on its side holds its events until they time out.
    await simulation.run(this.join(await simulation.connect(this.host), true))
    if ('group' in this.options && !this.context.calm) await simulation.advance(31_000)
  }

  async disband(): Promise<void> {
    const { simulation } = this.context
    this.account.closed = true
    for (const { name, done, reader } of this.members)
      assert(done || !reader.ended, `${name} ended: ${reader.ended?.error}`)
    for (const member of this.members) if (!member.done) this.dismiss(member, false)
    await simulation.advance(500)
    await simulation.run(this.members.at(-1)!.application.client.durables.remove(Object.values(this.options)[0]!))
  }

  async join(application: Application, alone: boolean): Promise<void> {
    const { simulation, model, note } = this.context
    const { account } = this
    const name = `${account.name} at ${application.name}`
    const member: Member = { name, reader: new Reader(simulation), application, alone, done: false, seen: new Set() }
    member.reader.watch = (event) => model.guard(() => this.handle(member, event as DurableEvent))
    if ('durable' in this.options) for (const other of this.members) other.done = true
    note(`${name} joins`)
    const { types, filter } = account.selection
    await application.beginSubscribe(member.reader, types, filter, { ...this.options, ack: 'manual' })
    this.members.push(member)
    account.readers.push(member.reader)
    account.owedFrom ??= model.publications.length
  }

  private async recruit(): Promise<void> {
    const { simulation, model } = this.context
    this.joining++
    try {
      await this.join(await simulation.newApplication().beginConnect([addressOf(this.host)]), true)
    } catch (error) {
      model.guard(() => assert(['unreachable', 'disk_full'].includes((error as CovercastError).code), error as Error))
    }
    this.joining--
  }

  private dismiss(member: Member, kill: boolean): void {
    this.context.note(`${member.name} ${kill ? 'is killed' : 'leaves'}`)
    member.done = true
    if (kill) {
      member.application.kill()
      // The end of a pause would let it read on from what it had been sent.
      member.reader.watch = undefined
    } else void member.reader.subscription.close()
  }

  private handle(member: Member, event: DurableEvent): void {
    const { simulation, model, calm } = this.context
    const { account, options } = this
    const stored = model.identify(account, event, member.seen)
    const got = `${member.name} got ${describe(stored)}`
    this.context.note(got)
    // A group may have given an event to a second member before the first one's acknowledgement got through.
    if ('durable' in options || calm) assert(member.done || !this.settled.has(stored), `${got}, acknowledged before`)
    if ('durable' in options) assert(!member.seen.has(stored), `Promise 2: ${got} twice`)
    if (('durable' in options || options.key) && !this.given.has(stored)) {
      const key = `${stored.source} ${'group' in options ? stored.publication.data.key : ''}`
      assert((this.lastOfKey.get(key)?.order ?? -1) < stored.order, `Promise 2: ${got} out of order`)
      this.lastOfKey.set(key, stored)
    }
    member.seen.add(stored)
    this.given.add(stored)
    member.application.process.after(simulation.dice.pick([1, 1, 30, 400]), async () => {
      account.received.add(stored)
      await event.ack()
      if (!member.done) this.settled.add(stored)
    })
  }
}

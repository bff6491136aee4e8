import assert from 'node:assert/strict'
import type { CovercastError } from '../../src/protocol/errors.js'
import type { Application } from './application.js'
import type { Account, Model, Publication } from './model.js'
import { Reader } from './reader.js'
import type { Simulation } from './simulation.js'
import { randomEvent, randomSelection, type Selection, TYPES } from './workload.js'

export type Note = (line: string) => void

/** Applications that publish, subscribe and leave at random, and tell the model. Nothing here runs the simulation. */
export class Users {
  readonly applications: Application[] = []
  readonly owners = new Map<Account, Application>()
  private readonly simulation: Simulation
  private readonly model: Model
  private readonly note: Note
  /** With many subscriptions every event is wanted everywhere, which would hide faults in keeping track of filters. */
  private readonly subscriptionLimit: number

  constructor(simulation: Simulation, model: Model, note: Note) {
    this.simulation = simulation
    this.model = model
    this.note = note
    this.subscriptionLimit = simulation.dice.pick([3, 6, 30])
  }

  get open(): Account[] {
    return [...this.owners.keys()].filter(({ closed, owedFrom }) => !closed && owedFrom !== undefined)
  }

  act(): void {
    const { dice } = this.simulation
    const application = dice.pick(this.applications)
    const roll = dice.random()
    if (roll < 0.55) this.publishSome(application)
    else if (roll < 0.85) this.subscribeAtRandom()
    else if (roll > 0.99) this.stepClock(application)
    else if (this.open.length > 0 && roll < 0.95) this.unsubscribe(dice.pick(this.open))
    else if (this.open.length > 0) this.dawdle(dice.pick(this.open))
  }

  /** A fault shows only if something is under way around it. */
  bustle(): void {
    const { dice, timeline } = this.simulation
    if (dice.chance(0.4)) this.subscribeAtRandom()
    for (const delayMs of [0, 30, 2500]) {
      timeline.after(dice.random() * delayMs, () => this.publishSome(dice.pick(this.applications)))
    }
  }

  private subscribeAtRandom(): void {
    const { dice } = this.simulation
    if (this.open.length >= this.subscriptionLimit) this.unsubscribe(dice.pick(this.open))
    void this.subscribe(dice.pick(this.applications), randomSelection(dice), this.randomSince())
  }

  publish(application: Application, type: string, paddingBytes = 0): Publication {
    const { model } = this
    const publication = model.publish(application.name, type, randomEvent(this.simulation.dice, paddingBytes))
    const rejected = (error: CovercastError): void => {
      this.note(`#${publication.index} is rejected: ${error.code}`)
      publication.outcome = error.code === 'uncertain' ? 'uncertain' : 'refused'
      assert(['uncertain', 'disk_full', 'unreachable'].includes(error.code), error)
    }
    application.client.publishJson(type, publication.json, { subject: String(publication.index) }).then(
      () => model.guard(() => model.acknowledged(publication)),
      (error) => model.guard(() => rejected(error)),
    )
    return publication
  }

  async subscribe(application: Application, selection: Selection, since?: number): Promise<void> {
    const { model } = this
    const name = `s${model.accounts.length} of ${application.name}`
    const account = model.open(name, selection, since)
    const reader = new Reader(this.simulation)
    reader.watch = (event) => model.guard(() => model.delivered(account, event))
    account.readers.push(reader)
    this.owners.set(account, application)
    this.note(`${name} asks for ${selection.types} "${selection.filter}" since ${since}`)
    try {
      const options = { since: since === 0 ? ('start' as const) : since && new Date(since) }
      await application.beginSubscribe(reader, selection.types, selection.filter, options)
      account.owedFrom = model.publications.length
      this.note(`${name} is live`)
    } catch (error) {
      account.closed = true
      model.guard(() => assert((error as CovercastError).code === 'unreachable', error as Error))
      return
    }
    // The very next event, anywhere, is the hardest case of promise 3.
    const { dice } = this.simulation
    if (dice.chance(0.5)) this.publishSome(dice.pick(this.applications))
  }

  private randomSince(): number | undefined {
    const { dice, now } = this.simulation
    return dice.chance(0.7) ? undefined : dice.pick([0, now - dice.between(0, 5000)])
  }

  private publishSome(application: Application): void {
    const { dice } = this.simulation
    const first = this.model.publications.length
    const count = dice.pick([1, 2, 4, 8])
    // Enough, now and then, to use up a link's credit and a subscriber's.
    const paddingBytes = dice.chance(0.04) ? dice.pick([3000, 40_000, 150_000]) : 0
    // Mostly one type, so that a log's first event of another can come late, in the midst of faults.
    const types = dice.chance(0.7) ? [TYPES[this.applications.indexOf(application) % TYPES.length]!] : TYPES
    for (let made = 0; made < count; made++) this.publish(application, dice.pick(types), paddingBytes)
    this.note(`${application.name} publishes #${first} to #${first + count - 1}, padded by ${paddingBytes}`)
  }

  private unsubscribe(account: Account): void {
    this.note(`${account.name} leaves`)
    account.closed = true
    account.readers[0]!.resume()
    void account.readers[0]!.subscription.close()
  }

  private stepClock({ name, process }: Application): void {
    process.machine.skewMs -= this.simulation.dice.between(0, 3_600_000)
    this.note(`${name} has its clock set back`)
  }

  private dawdle({ name, readers }: Account): void {
    const durationMs = this.simulation.dice.between(100, 8000)
    this.note(`${name} stops reading for ${durationMs} ms`)
    readers[0]!.pauseFor(durationMs)
  }
}

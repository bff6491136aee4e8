import { Application } from './application.js'
import { Dice } from './dice.js'
import { START_MS } from './fake-process.js'
import { type Link, Network } from './network.js'
import { addressOf, Site, type SiteOptions } from './site.js'
import { Timeline } from './timeline.js'
import { parseTopology } from './topology.js'

const PATIENCE_MS = 120_000
/** Longer than it takes to notice a silent link, or to dial again. */
const QUIET_MS = 10_000

export interface SimulationOptions extends SiteOptions {
  seed?: number
  /** Options for single brokers, by name. */
  sites?: Record<string, SiteOptions>
}

/**
 * Starts real brokers on a simulated clock, network and disk, and waits until they know each other. Each is a property
 * of the result, by its name. Time passes only inside the methods that return a promise: await one at a time.
 */
export async function simulate(topology: string, options: SimulationOptions = {}) {
  const simulation = new Simulation(topology, options)
  await simulation.run(Promise.all([...simulation.sites.values()].map((site) => site.beginStart())))
  await simulation.advance(2000)
  return Object.assign(simulation, Object.fromEntries(simulation.sites))
}

export class Simulation {
  readonly timeline = new Timeline()
  readonly dice: Dice
  readonly network: Network
  readonly sites = new Map<string, Site>()
  private applications = 0
  private stirredMs = 0

  constructor(topology: string, { seed = 1, sites = {}, ...options }: SimulationOptions) {
    this.dice = new Dice(seed)
    this.network = new Network(this.timeline, this.dice)
    for (const [name, wiring] of parseTopology(topology)) {
      this.sites.set(name, new Site(this, name, wiring, { ...options, ...sites[name] }))
    }
  }

  /** True wall time. */
  get now(): number {
    return Math.floor(START_MS + this.timeline.nowMs)
  }

  /** The network between two brokers, or between an application (by its `name`) and a broker. */
  link(a: string, b: string): Link {
    return this.network.link(a, b)
  }

  /** Cuts these brokers off from the other brokers, though not from their clients. */
  partition(names: readonly string[], how: 'cut' | 'drop' = 'cut'): void {
    const others = [...this.sites.keys()].filter((name) => !names.includes(name))
    for (const name of names) for (const other of others) this.link(name, other)[how]()
  }

  heal(): void {
    for (const key of [...this.network.paths.keys()]) this.link(...(key.split(' ') as [string, string])).heal()
  }

  /** A new client of the first of these brokers, with the others to fall back on. */
  connect(...names: string[]): Promise<Application> {
    return this.run(this.newApplication().beginConnect(names.map(addressOf)))
  }

  newApplication(): Application {
    return new Application(this, `client${++this.applications}`)
  }

  async advance(durationMs: number): Promise<void> {
    await this.timeline.runUntil(() => false, durationMs)
  }

  /** Lets time pass until `condition` holds, and returns how long that took. Throws if it never does. */
  async until(condition: () => unknown, limitMs = PATIENCE_MS): Promise<number> {
    const startMs = this.timeline.nowMs
    if (await this.timeline.runUntil(() => Boolean(condition()), limitMs)) return this.timeline.nowMs - startMs
    throw new Error(`Still waiting after ${limitMs / 1000} simulated seconds for ${condition}`)
  }

  /** Lets time pass until the promise of a real client or broker settles. */
  async run<Value>(promise: Promise<Value> | Value, limitMs = PATIENCE_MS): Promise<Value> {
    let promiseSettled = false
    const settle = (): void => {
      promiseSettled = true
    }
    Promise.resolve(promise).then(settle, settle)
    await this.until(() => promiseSettled, limitMs)
    return promise
  }

  /** Lets time pass until no reader has been given an event for ten seconds. */
  async settle(): Promise<void> {
    this.stir()
    while (this.timeline.nowMs < this.stirredMs + QUIET_MS) {
      await this.advance(this.stirredMs + QUIET_MS - this.timeline.nowMs + 1)
    }
  }

  stir(): void {
    this.stirredMs = this.timeline.nowMs
  }
}

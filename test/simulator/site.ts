import { BrokerNode } from '../../src/broker-node/broker-node.js'
import type { Application } from './application.js'
import { Disk } from './disk.js'
import { FakeProcess, type Machine } from './fake-process.js'
import { FakeTransport } from './network.js'
import type { Reader } from './reader.js'
import type { Simulation } from './simulation.js'
import type { Wiring } from './topology.js'

/** Whatever `BrokerNode.start` takes. With `memory`, the broker keeps nothing through a restart. */
export type SiteOptions = Partial<Parameters<typeof BrokerNode.start>[0]> & { memory?: boolean }

export const addressOf = (name: string): string => `${name}:7420`

/** A machine with a disk, on which a real broker runs. Methods that return a promise run the simulation. */
export class Site implements Machine {
  readonly name: string
  readonly wiring: Wiring
  readonly disk: Disk
  /** Read at each start. */
  options: SiteOptions
  /** How far this machine's wall clock is ahead. Changing it steps the clock. */
  skewMs = 0
  powerCuts = 0
  process!: FakeProcess
  /** The running broker, or the last that ran. */
  node!: BrokerNode
  private readonly simulation: Simulation
  private transport!: FakeTransport
  private local: Application | undefined

  constructor(simulation: Simulation, name: string, wiring: Wiring, options: SiteOptions) {
    this.simulation = simulation
    this.name = name
    this.wiring = wiring
    this.options = options
    this.disk = new Disk(simulation.dice)
  }

  /** Does not run the simulation. */
  async beginStart(): Promise<void> {
    const { name, simulation, wiring } = this
    const { memory, ...options } = this.options
    this.process = new FakeProcess(simulation.timeline, this)
    this.transport = new FakeTransport(simulation.network, this.process, `key of ${name}`)
    this.node = await BrokerNode.start({
      name,
      store: this.disk.open(this.process, !memory),
      transport: this.transport,
      clock: this.process,
      random: simulation.dice.random,
      listen: addressOf(name),
      peers: wiring.peers.map(addressOf),
      hubs: wiring.hubs.map(addressOf),
      ...options,
    })
  }

  start(): Promise<void> {
    return this.simulation.run(this.beginStart())
  }

  async stop(): Promise<void> {
    await this.simulation.run(this.node.stop())
    this.kill()
  }

  /** As `kill -9`. */
  kill(): void {
    this.process.kill()
    this.transport.die(false)
  }

  /** A kill of which the other ends hear nothing. */
  cutPower(): void {
    this.powerCuts++
    this.process.kill()
    this.transport.die(true)
  }

  /** A kill, and a start. */
  restart(): Promise<void> {
    this.kill()
    return this.start()
  }

  /** As SIGSTOP. */
  freeze(): void {
    this.process.freeze()
  }

  thaw(): void {
    this.process.thaw()
  }

  status(): ReturnType<BrokerNode['status']> {
    return this.node.status()
  }

  /** This broker's view of its link to a neighbour. */
  linkTo(name: string): ReturnType<BrokerNode['status']>['links'][number] | undefined {
    return this.status().links.find((link) => link.name === name)
  }

  /** The client that `publish` and `subscribe` use. It connects when first needed. */
  async application(): Promise<Application> {
    this.local ??= await this.simulation.connect(this.name)
    return this.local
  }

  async subscribe(...request: Parameters<Application['subscribe']>): Promise<Reader> {
    return (await this.application()).subscribe(...request)
  }

  async publish(...event: Parameters<Application['publish']>): Promise<void> {
    await (await this.application()).publish(...event)
  }

  async publishAll(type: string, data: readonly unknown[]): Promise<void> {
    await (await this.application()).publishAll(type, data)
  }
}

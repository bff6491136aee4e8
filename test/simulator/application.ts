import { Client } from '../../src/client/client.js'
import type { Sealer } from '../../src/client/event.js'
import { FakeProcess } from './fake-process.js'
import { FakeTransport } from './network.js'
import { Reader } from './reader.js'
import type { Simulation } from './simulation.js'

type SubscribeArguments = Parameters<Client['subscribe']>

/** A real client, in a process and on a machine of its own. Methods that return a promise run the simulation. */
export class Application {
  readonly name: string
  readonly process: FakeProcess
  client!: Client
  private readonly simulation: Simulation
  private readonly transport: FakeTransport

  constructor(simulation: Simulation, name: string) {
    this.simulation = simulation
    this.name = name
    this.process = new FakeProcess(simulation.timeline, { name, skewMs: 0 })
    this.transport = new FakeTransport(simulation.network, this.process, name)
  }

  /** Does not run the simulation. */
  async beginConnect(addresses: string[], grant?: string, sealer?: Sealer): Promise<this> {
    const { transport, process: clock } = this
    const credential = grant === undefined ? undefined : { grant }
    this.client = await Client.connect({
      addresses,
      transport,
      clock,
      random: this.simulation.dice.random,
      credential,
      sealer,
    })
    return this
  }

  /** The broker that it is connected to. */
  get broker(): string | undefined {
    return this.simulation.network.endsWhere((end) => end.process === this.process)[0]?.other.process.machine.name
  }

  /** Does not run the simulation. */
  async beginSubscribe(reader: Reader, ...[types, filter, options]: SubscribeArguments): Promise<Reader> {
    const onGap = (gap: Reader['gaps'][number]): void => void reader.gaps.push(gap)
    void reader.read(await this.client.subscribe(types, filter, { onGap, ...options }))
    return reader
  }

  subscribe(...request: SubscribeArguments): Promise<Reader> {
    return this.simulation.run(this.beginSubscribe(new Reader(this.simulation), ...request))
  }

  async publish(...event: Parameters<Client['publish']>): Promise<void> {
    await this.simulation.run(this.client.publish(...event))
  }

  async publishAll(type: string, data: readonly unknown[]): Promise<void> {
    await this.simulation.run(Promise.all(data.map((one) => this.client.publish(type, one))))
  }

  close(): Promise<void> {
    return this.simulation.run(this.client.close())
  }

  kill(): void {
    this.process.kill()
    this.transport.die(false)
  }
}

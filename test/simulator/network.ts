import type { Connection, Transport } from '../../src/protocol/connection.js'
import { CovercastError } from '../../src/protocol/errors.js'
import type { Dice } from './dice.js'
import { FakeConnection } from './fake-connection.js'
import type { FakeProcess } from './fake-process.js'
import type { Timeline } from './timeline.js'
import { Path, Wire } from './wire.js'

const DIAL_TIMEOUT_MS = 4000

/** Both ways between two machines, and what can go wrong with them. */
export class Link {
  /** From the first machine named to the second. */
  readonly forth: Path
  readonly back: Path
  private readonly ends: () => FakeConnection[]

  constructor(forth: Path, back: Path, ends: () => FakeConnection[]) {
    this.forth = forth
    this.back = back
    this.ends = ends
  }

  shape(shape: Partial<Pick<Path, 'latencyMs' | 'jitterMs' | 'bytesPerSecond'>>): void {
    for (const path of [this.forth, this.back]) Object.assign(path, shape)
  }

  /** Both ends see their connections break, and the frames in flight are lost. They may dial again at once. */
  reset(): void {
    for (const end of this.ends()) end.end(new Error('read ECONNRESET'))
  }

  /** A reset, after which dials fail until `heal`. */
  cut(): void {
    this.forth.refusing = this.back.refusing = true
    this.reset()
  }

  /** Every packet is dropped, in silence, until `heal`. */
  drop(): void {
    this.forth.stall()
    this.back.stall()
  }

  heal(): void {
    for (const path of [this.forth, this.back]) {
      path.refusing = false
      path.flow()
    }
  }
}

/** Every machine can reach every other, until a link says otherwise. An address is a machine's name and a port. */
export class Network {
  /** Frames and bytes are counted on these. */
  readonly paths = new Map<string, Path>()
  readonly listeners = new Map<string, FakeTransport>()
  readonly timeline: Timeline
  private readonly dice: Dice
  private readonly ends = new Set<FakeConnection>()

  constructor(timeline: Timeline, dice: Dice) {
    this.timeline = timeline
    this.dice = dice
  }

  path(from: string, to: string): Path {
    const key = `${from} ${to}`
    if (!this.paths.has(key)) this.paths.set(key, new Path())
    return this.paths.get(key)!
  }

  link(a: string, b: string): Link {
    const joins = ({ process, other }: FakeConnection): boolean =>
      [process, other.process].every(({ machine }) => machine.name === a || machine.name === b)
    return new Link(this.path(a, b), this.path(b, a), () => this.endsWhere(joins))
  }

  endsWhere(test: (end: FakeConnection) => boolean): FakeConnection[] {
    for (const end of this.ends) if (end.ended) this.ends.delete(end)
    return [...this.ends].filter(test)
  }

  wire(from: string, to: string): Wire {
    return new Wire(this.timeline, this.dice, this.path(from, to))
  }

  join(caller: FakeTransport, callee: FakeTransport): [FakeConnection, FakeConnection] {
    const endOf = (near: FakeTransport, far: FakeTransport): FakeConnection =>
      new FakeConnection(near.process, this.wire(near.process.machine.name, far.process.machine.name), far.id)
    const [near, far] = [endOf(caller, callee), endOf(callee, caller)]
    near.other = far
    far.other = near
    this.ends.add(near).add(far)
    return [near, far]
  }
}

export class FakeTransport implements Transport {
  readonly process: FakeProcess
  readonly id: string
  private readonly network: Network
  private accept: ((connection: Connection) => void) | undefined
  private stopped = false

  constructor(network: Network, process: FakeProcess, id: string) {
    this.network = network
    this.process = process
    this.id = id
  }

  async listen(address: string, accept: (connection: Connection) => void): Promise<string> {
    if (this.network.listeners.has(address)) throw new CovercastError('address_in_use', `${address} is in use`)
    this.accept = accept
    this.network.listeners.set(address, this)
    return address
  }

  dial(address: string): Promise<Connection> {
    const { network, process } = this
    const [here, there] = [process.machine.name, address.split(':')[0]!]
    return new Promise((resolve, reject) => {
      let waiting = true
      const fail = (reason: string): void => {
        waiting = false
        reject(new CovercastError('unreachable', `Cannot reach a broker at ${address}: ${reason}`))
      }
      const cancel = process.after(DIAL_TIMEOUT_MS, () => fail('no answer in 4 s'))
      const answer = (end?: FakeConnection): void =>
        network.wire(there, here).carry(0, () =>
          process.run(() => {
            cancel()
            if (end && waiting && !this.stopped) return resolve(end)
            end?.hangUp()
            fail('nothing is listening there')
          }),
        )
      network.wire(here, there).carry(0, () => {
        const callee = network.listeners.get(address)
        if (!callee || network.path(here, there).refusing) return answer()
        callee.process.run(() => {
          if (!waiting || !process.alive || callee.stopped) return answer()
          const [near, far] = network.join(this, callee)
          answer(near)
          callee.accept!(far)
        })
      })
    })
  }

  async stop(): Promise<void> {
    for (const end of this.unplug()) end.close()
    do await this.process.sleep(1)
    while (this.unplug().length > 0)
  }

  /** The process is gone. Its system closes its sockets, unless that is gone too. */
  die(silently: boolean): void {
    for (const end of this.unplug()) silently ? end.end() : end.hangUp()
  }

  private unplug(): FakeConnection[] {
    this.stopped = true
    for (const [address, listener] of this.network.listeners)
      if (listener === this) this.network.listeners.delete(address)
    return this.network.endsWhere((end) => end.process === this.process)
  }
}

import type { Client } from '../../src/client/client.js'
import type { Gap } from '../../src/protocol/position.js'
import type { Simulation } from './simulation.js'

export type Subscription = Awaited<ReturnType<Client['subscribe']>>
export type Event = Subscription extends AsyncIterable<infer Item> ? Item : never

/** An application that reads a subscription, and keeps all that it is given. */
export class Reader {
  readonly events: Event[] = []
  readonly gaps: Gap[] = []
  /** Set when the subscription ends, with its error if it threw one. */
  ended: { error?: unknown } | undefined
  subscription!: Subscription
  /** Sees each event as it is given. */
  watch: ((event: Event) => void) | undefined
  private readonly simulation: Simulation
  private hold: { released: Promise<void>; release(): void } | undefined

  constructor(simulation: Simulation) {
    this.simulation = simulation
  }

  get data(): unknown[] {
    return this.events.map(({ data }) => data)
  }

  async read(subscription: Subscription): Promise<void> {
    this.subscription = subscription
    try {
      for await (const event of subscription) {
        this.events.push(event)
        this.watch?.(event)
        this.simulation.stir()
        if (this.hold) await this.hold.released
      }
      this.ended = {}
    } catch (error) {
      this.ended = { error }
    }
  }

  /** Stops asking for events, after the one that it is waiting for. */
  pause(): void {
    let release!: () => void
    const released = new Promise<void>((resolve) => {
      release = resolve
    })
    this.hold ??= { released, release }
  }

  pauseFor(durationMs: number): void {
    this.pause()
    this.simulation.timeline.after(durationMs, () => this.resume())
  }

  resume(): void {
    this.hold?.release()
    this.hold = undefined
  }

  close(): Promise<void> {
    return this.simulation.run(this.subscription.close())
  }
}

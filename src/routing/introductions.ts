import * as z from 'zod'
import { answering, call, type Service } from '../protocol/circuits.js'
import { type Clock, within } from '../protocol/clock.js'
import { ANY_TYPE, isReservedType, TYPES_LIMIT, typeSchema } from '../protocol/names.js'
import type { Directory } from './directory.js'
import type { Interest } from './interest.js'
import type { Neighbour } from './neighbour.js'
import type { Taps } from './taps.js'

const WAIT_MS = 500

export interface IntroductionsContext {
  readonly name: string
  readonly clock: Clock
  readonly directory: Directory
  readonly interest: Interest
  readonly taps: Taps
  neighbours(): Iterable<Neighbour>
  ownChanged(): void
  announce(): void
  schedule(): void
}

/**
 * Holds the first events of a type back, for a moment, until those who want it follow this log. Nothing would be lost
 * without it, but each of them would then read those events for itself, and so they would cross some links twice.
 */
export class Introductions {
  private readonly context: IntroductionsContext
  private readonly underway = new Map<string, Promise<unknown>>()
  private readonly waiting = new Set<() => void>()

  constructor(context: IntroductionsContext) {
    this.context = context
  }

  /** What to wait for before these types are appended, which is usually nothing. */
  before(types: readonly string[]): Promise<unknown> | undefined {
    const { name, clock, directory } = this.context
    if (this.underway.size === 0 && types.length === 1 && directory.own.offers(types[0]!)) return undefined
    const fresh = new Set<string>()
    const waits = new Set<Promise<unknown>>()
    for (let at = 0; at < types.length; at++) {
      const type = types[at]!
      if (type === types[at - 1]) continue
      if (this.underway.has(type)) waits.add(this.underway.get(type)!)
      else if (!directory.own.offers(type) && !fresh.has(type) && this.isAwaited(type)) fresh.add(type)
    }
    if (fresh.size > 0 && directory.own.types.length + fresh.size <= TYPES_LIMIT) {
      directory.own.advertise(fresh)
      this.context.ownChanged()
      const done = within(clock, WAIT_MS, this.spread(name)).then(() => {
        for (const type of fresh) this.underway.delete(type)
      })
      for (const type of fresh) this.underway.set(type, done)
      waits.add(done)
    }
    return waits.size > 0 ? Promise.all(waits) : undefined
  }

  /** Offers a type that has no events yet. Whoever reads a query's results must follow its time from the start. */
  advertise(type: string): Promise<unknown> | undefined {
    const introduced = this.before([type])
    if (this.context.directory.own.advertise([type]).length > 0) this.context.ownChanged()
    return introduced
  }

  readonly service: Service = answering(z.string(), async (log) => {
    await this.spread(log)
    await this.followed(log)
    return {}
  })

  /** Call whenever a tap may have settled. */
  check(): void {
    for (const look of this.waiting) look()
  }

  get pending(): boolean {
    return this.waiting.size > 0
  }

  private isAwaited(type: string): boolean {
    if (type === ANY_TYPE || isReservedType(type) || ![...this.context.neighbours()].some((each) => each.takes(type)))
      return false
    return typeSchema.safeParse(type).success
  }

  private async spread(log: string): Promise<void> {
    this.context.announce()
    const entry = this.context.directory.routes.get(log)
    const wanting = [...this.context.neighbours()].filter(
      (neighbour) => neighbour.greeted && entry?.visibleTo(neighbour) && entry.offersAny(neighbour.wishes),
    )
    await Promise.allSettled(
      wanting.map(({ circuits }) => call(circuits.open, { service: 'introduce', args: log }, z.unknown())),
    )
  }

  private followed(log: string): Promise<void> {
    const { taps, interest } = this.context
    const { revision } = interest
    return new Promise((resolve) => {
      const look = (): void => {
        const tap = taps.get(log)
        if (tap?.reachable && !(tap.place && tap.following && tap.complete >= revision)) return
        this.waiting.delete(look)
        resolve()
      }
      this.waiting.add(look)
      this.context.schedule()
    })
  }
}

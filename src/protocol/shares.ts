import { CovercastError } from './errors.js'
import { isUnrestricted, type Principal } from './principal.js'

const SHARE = 0.9
/** Shedding goes a little beyond the limit, so that it is seldom needed. */
const SHED_TO = 0.99

/**
 * Something that a broker has only so much of, divided among grants. A grant may hold nine tenths of what the others
 * leave, so no one can shut the others out: of 1,000, one gets up to 900, the next 90, and the third 9. Administrators,
 * and everyone where there are no grants, are held only to the limit.
 *
 * Of several askers it is the last that counts, as a leaf can make up those before.
 */
export class Shares {
  private total = 0
  private readonly held = new Map<string | undefined, number>()

  /** `what` ends "the limit of …", as in "1000 queries at one broker". */
  constructor(
    private readonly limit: number,
    private readonly what: string,
  ) {}

  heldBy(grant: string | undefined): number {
    return this.held.get(grant) ?? 0
  }

  hasRoom(amount: number): boolean {
    return this.total + amount <= this.limit
  }

  /** Why the holder may not have so much more, or undefined if it may. */
  refusal(holder: Principal | undefined, amount = 1): string | undefined {
    if (!this.hasRoom(amount)) return `The limit of ${this.what} has been reached.`
    if (!holder || isUnrestricted(holder)) return undefined
    const held = this.heldBy(holder.id)
    if (held === 0 || held + amount <= SHARE * (this.limit - this.total + held)) return undefined
    return `The grant of "${holder.name}" has used up its share of the limit of ${this.what}.`
  }

  check(holder: Principal | undefined, amount = 1): void {
    const refusal = this.refusal(holder, amount)
    if (refusal !== undefined) throw new CovercastError('limit', refusal)
  }

  /** Checks nothing. A negative amount gives back. */
  count(grant: string | undefined, amount: number): void {
    const held = this.heldBy(grant) + amount
    this.total += amount
    if (held === 0) this.held.delete(grant)
    else this.held.set(grant, held)
  }

  take(holder: Principal | undefined, amount = 1): void {
    this.check(holder, amount)
    this.count(holder?.id, amount)
  }

  /**
   * For a table that forgets instead of refusing: the entries to forget, if it is past its limit. The grants that hold
   * most are cut to one level, and the others lose nothing. The caller gives each back before it takes the next.
   */
  *surplus<Entry>(oldestFirst: Iterable<Entry>, grantOf: (entry: Entry) => string | undefined): Generator<Entry> {
    if (this.hasRoom(0)) return
    const target = SHED_TO * this.limit
    const level = levelOf([...this.held.values()], target)
    for (const entry of oldestFirst) {
      if (this.total <= target) return
      if (this.heldBy(grantOf(entry)) > level) yield entry
    }
  }
}

/** The level to which the largest amounts must be cut for all to add up to `total`. */
export function levelOf(amounts: readonly number[], total: number): number {
  let left = total
  for (const [at, amount] of amounts.toSorted((a, b) => a - b).entries()) {
    const level = left / (amounts.length - at)
    if (amount > level) return level
    left -= amount
  }
  return Number.POSITIVE_INFINITY
}

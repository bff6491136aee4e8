import { compileFilter } from '../filters/filter.js'
import type { InterestChange, MessageOf } from '../protocol/link-messages.js'
import type { Chores } from './chores.js'
import type { Interest } from './interest.js'
import type { Neighbour } from './neighbour.js'

/** Each filter, and the wish itself, carries the round in which it was last asked for. Older ones are swept away. */
export interface Wish {
  round: number
  readonly filters: Map<string, number>
}

/** What one neighbour has asked of this broker, by type. */
export class Wishes extends Map<string, Wish> {
  /** Types that it wants but has sent no filters for. Its feeds wait at any log that advertises one. */
  readonly unfilled = new Set<string>()
  /** The sender's boot and version, while what is held is exactly that version. */
  held: string | undefined
  filterCount = 0
  private readonly neighbour: Neighbour
  private readonly interest: Interest
  private readonly chores: Chores
  private epoch = ''
  private round = 0
  private sweepDue = false

  constructor(neighbour: Neighbour, interest: Interest, chores: Chores) {
    super()
    this.neighbour = neighbour
    this.interest = interest
    this.chores = chores
  }

  /** Returns whether the wanted or the filled types changed. */
  apply({ changes, snapshotOf, version }: MessageOf<'interest'>): boolean {
    this.held = undefined
    if (snapshotOf !== undefined) {
      this.epoch = snapshotOf
      this.round++
      this.sweepDue = true
      this.unfilled.clear()
    }
    let typesChanged = false
    for (const change of changes) typesChanged = this.applyChange(change) || typesChanged
    if (version === undefined) return typesChanged
    this.held = `${this.epoch}/${version}`
    if (this.sweepDue) this.chores.add(this.sweep())
    this.sweepDue = false
    return typesChanged
  }

  dropAll(): void {
    this.round++
    this.sweepDue = false
    this.chores.add(this.sweep())
  }

  private applyChange({ type, add = [], remove = [], filled, dropped }: InterestChange): boolean {
    let wish = this.get(type)
    const fresh = wish?.round !== this.round
    if (!wish) {
      this.neighbour.charge(type, '', 1)
      wish = { round: this.round, filters: new Map() }
      this.set(type, wish)
      this.interest.addWish(type, this.neighbour)
    }
    wish.round = this.round
    if (fresh) this.unfilled.add(type)
    for (const text of add) {
      if (!wish.filters.has(text)) {
        const filter = compileFilter(text)
        this.neighbour.charge(type, text, 1)
        this.interest.addFilter(type, filter, this.neighbour)
        this.filterCount++
      }
      wish.filters.set(text, this.round)
    }
    for (const text of remove) this.removeFilter(type, wish, text)
    if (filled || dropped) this.unfilled.delete(type)
    if (dropped) {
      for (const text of wish.filters.keys()) this.removeFilter(type, wish, text)
      this.removeWish(type)
    }
    return fresh || Boolean(filled || dropped)
  }

  private *sweep(): Generator<void> {
    for (const [type, wish] of this) {
      for (const [text, round] of wish.filters) {
        if (round < this.round && !this.sweepDue) this.removeFilter(type, wish, text)
        yield
      }
      if (wish.round < this.round && wish.filters.size === 0 && this.get(type) === wish) this.removeWish(type)
    }
  }

  private removeFilter(type: string, wish: Wish, text: string): void {
    if (!wish.filters.delete(text)) return
    this.filterCount--
    this.neighbour.charge(type, text, -1)
    this.interest.removeFilter(type, compileFilter(text), this.neighbour)
  }

  private removeWish(type: string): void {
    this.delete(type)
    this.neighbour.charge(type, '', -1)
    this.interest.removeWish(type, this.neighbour)
  }
}

import { CoveringForest } from '../filters/covering/covering-forest.js'
import { compileFilter, type Filter } from '../filters/filter.js'
import type { Announcer } from './announcer.js'
import type { Audience, Demand } from './interest.js'

const COVERING_STEPS = 500

/** The covering filters of one type for one audience. One made for a new leaf takes in its members in slices. */
export class Cover {
  readonly demand: Demand
  readonly audience: Audience
  readonly forest = new CoveringForest()
  readonly announcers = new Set<Announcer>()
  /** False until it has taken in the members that it was made with. It must not be announced before. */
  whole = false
  private readonly unloaded: string[]
  /** Members that were removed before they had been taken in, and how often. */
  private readonly withdrawn = new Map<string, number>()

  constructor(demand: Demand, audience: Audience, members: string[]) {
    this.demand = demand
    this.audience = audience
    this.unloaded = members.reverse()
  }

  remove({ text }: Filter): void {
    if (!this.forest.remove(text) && !this.whole) this.withdrawn.set(text, (this.withdrawn.get(text) ?? 0) + 1)
  }

  /** Takes in up to `limit` members, and returns how many that was. */
  load(limit: number): number {
    const texts = this.unloaded.splice(Math.max(0, this.unloaded.length - limit)).reverse()
    for (const text of texts) {
      const withdrawals = this.withdrawn.get(text)
      if (withdrawals === undefined) this.forest.add(compileFilter(text))
      else if (withdrawals > 1) this.withdrawn.set(text, withdrawals - 1)
      else this.withdrawn.delete(text)
    }
    return texts.length
  }

  /** Does a slice of the covering work, and hands each change to those who announce it. True if more remains. */
  work(): boolean {
    const more = this.forest.work(COVERING_STEPS) || this.unloaded.length > 0
    this.whole ||= !more
    const { added, removed } = this.forest.takeChanges()
    if (added.length + removed.length === 0) return more
    for (const announcer of this.announcers) announcer.change({ type: this.demand.type, add: added, remove: removed })
    return more
  }
}

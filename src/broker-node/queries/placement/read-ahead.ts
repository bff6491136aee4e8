import { compileFilter, type Filter } from '../../../filters/filter.js'
import type { Block } from '../../../protocol/block.js'
import type { Place } from '../../../protocol/position.js'
import { matchFilter } from '../../../routing/matcher.js'
import type { Bookmark } from '../stored.js'
import { hasReached } from './cuts.js'

/** The events of one log, past a part's own place, that the parts before it had read already. */
export class ReadAhead {
  private marks: { readonly filter: Filter; readonly place: Place }[]

  constructor(
    private readonly log: string,
    marks: NonNullable<Bookmark['ahead']>,
  ) {
    this.marks = marks.map(({ filter, place }) => ({ filter: compileFilter(filter), place }))
  }

  unread(epoch: string, block: Block, picks: number[]): number[] {
    let unread = picks
    for (const { filter, place } of this.marks) {
      const passed = unread.filter((at) => hasReached(place, { epoch, position: block.positions[at]! }))
      if (passed.length === 0) continue
      const read = new Set(matchFilter(filter, this.log, block.select(passed)).map((index) => passed[index]))
      unread = unread.filter((at) => !read.has(at))
    }
    return unread
  }

  /** What is left to remember for a part that has got to `place`. */
  beyond(place: Place | undefined): Bookmark['ahead'] {
    this.marks = this.marks.filter((mark) => !hasReached(place, mark.place))
    return this.marks.length > 0 ? this.marks.map(({ filter, place }) => ({ filter: filter.text, place })) : undefined
  }
}

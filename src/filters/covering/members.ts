import { compileFilter } from '../filter.js'
import { type Term, termsOf } from '../normal-form/terms.js'
import { spelledOut, termsCover } from './covers.js'

/** A filter in normal form: as it was stated, and with what follows from that. */
export interface Form {
  readonly stated: readonly Term[]
  readonly spelled: readonly Term[]
}

export const formOf = (stated: readonly Term[]): Form => ({ stated, spelled: spelledOut(stated) })

/** A filter in a forest. The members that it hides are its children, which form a ring. */
export class Member<Root = unknown> {
  /** How many times it was added. */
  count = 1
  /** About the logarithm of the number of members under it. */
  rank = 0
  previous: Member<Root> | undefined = undefined
  next: Member<Root> | undefined = undefined
  /** Only the first child knows its parent, so that a whole ring can change parents in one step. */
  parent: Member<Root> | undefined = undefined
  firstChild: Member<Root> | undefined = undefined
  root: Root | undefined = undefined
  form: Form | undefined = undefined

  constructor(readonly text: string) {}

  *children(): Generator<Member<Root>> {
    const first = this.firstChild
    for (let child = first; child; child = child.next === first ? undefined : child.next) yield child
  }

  /** Makes `child`, which is in no ring, the first child. */
  attach(child: Member<Root>): void {
    const first = this.firstChild
    child.previous = child.next = child
    if (first) {
      first.parent = undefined
      splice(first.previous!, child)
    }
    child.parent = this
    this.firstChild = child
  }

  /** Leaves its parent, taking its children along. */
  detach(): void {
    const { previous, next, parent } = this
    previous!.next = next
    next!.previous = previous
    if (parent) {
      next!.parent = parent
      parent.firstChild = next === this ? undefined : next
    }
    this.previous = this.next = this.parent = undefined
  }

  /** Leaves its parent, which covers its children too and keeps them. */
  dropOut(): void {
    if (this.firstChild) {
      this.firstChild.parent = undefined
      splice(this, this.firstChild)
      this.firstChild = undefined
    }
    this.detach()
  }
}

/** Puts the ring that starts at `first` into another, after `place`. */
function splice<Root>(place: Member<Root>, first: Member<Root>): void {
  const last = first.previous!
  last.next = place.next
  place.next!.previous = last
  place.next = first
  first.previous = place
}

const RECENT_FORMS = 64

/** A form takes several times the memory of its text, so only the latest are kept, and others are worked out again. */
export class RecentForms {
  private readonly holders: Member[] = []
  private oldest = 0

  keep(member: Member, form: Form): Form {
    const dropped = this.holders[this.oldest]
    if (dropped) dropped.form = undefined
    this.holders[this.oldest] = member
    this.oldest = (this.oldest + 1) % RECENT_FORMS
    member.form = form
    return form
  }

  of(member: Member): Form {
    return member.form ?? this.keep(member, formOf(termsOf(compileFilter(member.text).expression)))
  }

  covers(broad: Member, narrow: Member): boolean {
    return termsCover(this.of(broad).stated, this.of(narrow).spelled)
  }
}

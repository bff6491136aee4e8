import { type Backlog, finishes, STEPS_AT_ONCE, type Task } from './backlog.js'
import { CoverIndex, type Entry, type Piece, type Reach } from './cover-index.js'
import { termsCover } from './covers.js'
import { type Form, Member, type RecentForms } from './members.js'
import { hullOf, outlinesOf } from './outlines.js'

/** Told which members must be asked for. Between calls into the hierarchy, those together cover all the members. */
export interface RootListener<Tag> {
  /** A root is settled once it is known to cover no other root. */
  enter(member: Member, isSettled: boolean): Tag
  settle(tag: Tag): void
  leave(tag: Tag): void
}

interface Root<Tag> {
  readonly entries: Entry<Node<Tag>>
  tag: Tag | undefined
}

export type Node<Tag> = Member<Root<Tag>>

function piecesOf({ spelled }: Form, isCompact = false): Piece[] {
  const pieces: Piece[] = []
  for (const term of spelled) {
    for (const outline of isCompact ? [hullOf(term)] : outlinesOf(term)) pieces.push({ term, outline })
  }
  return pieces
}

/** Filters, each either a root or hidden under one that covers it. Only the roots are indexed. */
export class Hierarchy<Tag> {
  private readonly index = new CoverIndex<Node<Tag>>()
  private standIns = 0

  constructor(
    private readonly forms: RecentForms,
    private readonly backlog: Backlog,
    private readonly listener: RootListener<Tag>,
  ) {}

  /** `isCompact` says that little lies in the gaps of the filter's sets, so that one box around them will do. */
  add(text: string, form: Form, isCompact = false): Node<Tag> {
    const member: Node<Tag> = new Member(text)
    this.forms.keep(member, form)
    if (form.spelled.length > 0) this.place(member, piecesOf(form, isCompact))
    return member
  }

  remove(member: Node<Tag>): void {
    if (member.next) member.dropOut()
    if (!member.root) return
    this.uproot(member)
    if (!member.firstChild) return
    const rehoming = this.rehomeChildren(member)
    if (finishes(rehoming, STEPS_AT_ONCE)) return
    this.standIns++
    this.backlog.defer(this.standIn(this.listener.enter(member, false), rehoming))
  }

  /** While members wait for new homes, `hasCoverFor` may overlook them. */
  get isRehoming(): boolean {
    return this.standIns > 0
  }

  hasCoverFor(member: Member): boolean {
    if (this.index.isEmpty) return false
    const form = this.forms.of(member)
    return 'item' in this.findCover(form, piecesOf(form))
  }

  /** The tags of roots that may lie inside `piece` and reach into a part of it, with an undefined after each step. */
  *tagsInside(piece: Piece, reach: Reach): Generator<Tag | undefined> {
    for (const member of this.index.coveredBy(piece, reach)) yield member?.root?.tag
  }

  /** The roots that `form` covers, some perhaps twice, with an undefined after each step. */
  *rootsInside(form: Form): Generator<Member | undefined> {
    for (const piece of piecesOf(form)) {
      for (const other of this.index.coveredBy(piece)) {
        yield other?.root && termsCover(form.stated, this.forms.of(other).spelled) ? other : undefined
      }
    }
  }

  private findCover({ spelled }: Form, pieces: readonly Piece[]) {
    return this.index.findCovering(pieces, (root) => termsCover(this.forms.of(root).stated, spelled))
  }

  private place(member: Node<Tag>, pieces: readonly Piece[]): void {
    const found = this.findCover(this.forms.of(member), pieces)
    if ('item' in found) {
      this.hide(member, found.item)
      return
    }
    const root: Root<Tag> = { entries: this.index.add(member, pieces, found.witness), tag: undefined }
    member.root = root
    const hiding = this.hideCovered(member, root, pieces)
    const isSettled = finishes(hiding, STEPS_AT_ONCE + 2 * pieces.length)
    root.tag = this.listener.enter(member, isSettled)
    if (!isSettled) this.backlog.defer(hiding)
  }

  private *hideCovered(member: Node<Tag>, root: Root<Tag>, pieces: readonly Piece[]): Task {
    for (const piece of pieces) {
      for (const other of this.index.coveredBy(piece)) {
        if (other?.root && other !== member && this.forms.covers(member, other)) {
          this.uproot(other)
          this.hide(other, member)
        }
        yield
        if (member.root !== root) return
      }
    }
    if (root.tag !== undefined) this.listener.settle(root.tag)
  }

  private uproot(member: Node<Tag>): void {
    const { entries, tag } = member.root!
    member.root = undefined
    this.index.remove(entries)
    this.listener.leave(tag!)
  }

  /**
   * Siblings of like rank are nested where one covers the other, as in a binomial heap. So the broadest of a chain of
   * n filters has about log n children, and not n to find homes for each time the broadest is removed.
   */
  private hide(member: Node<Tag>, host: Node<Tag>): void {
    let top = member
    while (host.firstChild && host.firstChild.rank <= top.rank) {
      const joined = this.nest(top, host.firstChild)
      if (!joined) break
      top = joined
    }
    host.attach(top)
  }

  /** If one covers the other, takes `sibling` from its parent and returns the broader with the other under it. */
  private nest(loose: Node<Tag>, sibling: Node<Tag>): Node<Tag> | undefined {
    const broad = this.forms.covers(sibling, loose) ? sibling : this.forms.covers(loose, sibling) ? loose : undefined
    if (!broad) return undefined
    sibling.detach()
    broad.attach(broad === loose ? sibling : loose)
    broad.rank = Math.max(loose.rank, sibling.rank) + Number(loose.rank === sibling.rank)
    return broad
  }

  private *rehomeChildren(removed: Node<Tag>): Task {
    for (let child = removed.firstChild; child; child = removed.firstChild) {
      child.detach()
      const sibling: Node<Tag> | undefined = removed.firstChild
      if (sibling && this.forms.covers(child, sibling)) this.absorb(removed, child, sibling)
      else if (sibling && this.forms.covers(sibling, child)) this.hide(child, sibling)
      else this.place(child, piecesOf(this.forms.of(child)))
      yield
    }
  }

  private absorb(parent: Node<Tag>, loose: Node<Tag>, sibling: Node<Tag>): void {
    sibling.detach()
    this.hide(sibling, loose)
    parent.attach(loose)
  }

  /** A removed root is still asked for until all that it hid have other homes. */
  private *standIn(tag: Tag, rehoming: Task): Task {
    while (!rehoming.next().done) yield
    this.standIns--
    this.listener.leave(tag)
  }
}

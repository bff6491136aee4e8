import type { Condition } from '../normal-form/conditions.js'
import { HashTable } from '../normal-form/hash-table.js'
import type { Intervals } from '../normal-form/intervals.js'
import type { Term } from '../normal-form/terms.js'
import type { Announcements } from './announcements.js'
import { type Backlog, finishes, STEPS_AT_ONCE, type Task } from './backlog.js'
import { Hierarchy, type Node, type RootListener } from './hierarchy.js'
import type { Group, Lane, Regrouping } from './lanes.js'
import { type Form, formOf, type Member, type RecentForms } from './members.js'
import { hullOf, stretchOf } from './outlines.js'
import { RangeLane } from './range-lane.js'
import { conditionText, type Opening, openingsOf, templateKey, templateText } from './templates.js'
import { ValueLane } from './value-lane.js'

/** Longer filters are not merged, so that a merged filter is cheap to send, and far from the limit on nesting. */
const MAX_MERGED_TEXT = 512

/** A root of the forest, on its way to being announced. */
export class Candidate {
  /** Announced as it is, or under a merged filter that covers it; or else it is part of a merged filter. */
  shown: 'itself' | Node<string> | undefined = undefined
  family: Family | undefined = undefined
  /** In a family, its own condition. */
  intervals: Intervals = NOTHING
  /** The hashes under which it waits for another like it. */
  waitsAt: number[] | undefined = undefined

  constructor(readonly member: Member) {}

  get text(): string {
    return this.member.text
  }
}

const NOTHING: Intervals = []

/** Roots that differ only in the condition with this id. */
interface Family {
  readonly hash: number
  readonly id: string
  readonly key: string
  /** What goes before that condition in a merged filter's text. */
  readonly text: string
  readonly lane: Lane<Candidate>
}

/**
 * Turns the roots of a forest into announcements, merging those whose union is exactly one filter. A root joins one
 * family at most. A merged filter may cover more than its parts did, so those have a small hierarchy of their own.
 */
export class Merger implements RootListener<Candidate> {
  readonly roots: Hierarchy<Candidate>
  private readonly merged: Hierarchy<string>
  private readonly mergedFor = new Map<Group<Candidate>, Node<string>>()
  private readonly byHash = new HashTable<number, Family | Candidate>()

  constructor(
    private readonly forms: RecentForms,
    private readonly backlog: Backlog,
    private readonly announcements: Announcements,
  ) {
    this.roots = new Hierarchy(forms, backlog, this)
    this.merged = new Hierarchy<string>(forms, backlog, {
      enter({ text }) {
        announcements.add(text)
        return text
      },
      settle() {},
      leave: (text) => announcements.delete(text),
    })
  }

  enter(member: Member, isSettled: boolean): Candidate {
    const root = new Candidate(member)
    if (isSettled) this.settle(root)
    if (!root.family) this.show(root)
    return root
  }

  settle(root: Candidate): void {
    const { stated } = this.forms.of(root.member)
    if (stated.length !== 1 || root.text.length > MAX_MERGED_TEXT) return
    const openings = openingsOf(stated[0]!)
    if (openings.some((opening) => this.join(root, stated[0]!, opening))) return
    root.waitsAt = openings.map(({ hash }) => hash)
    for (const hash of root.waitsAt) if (!this.byHash.get(hash)) this.byHash.set(hash, root)
  }

  leave(root: Candidate): void {
    const { family } = root
    this.stopWaiting(root)
    if (family) {
      this.apply(family.lane.remove(root), family, root)
      if (family.lane.isEmpty) this.byHash.delete(family.hash)
    }
    this.withdraw(root)
  }

  private join(root: Candidate, term: Term, opening: Opening): boolean {
    const held = this.byHash.get(opening.hash)
    const family = held instanceof Candidate ? this.found(held, opening) : held
    if (!family || family.key !== templateKey(term, opening.condition.id)) return false
    if (family.lane instanceof RangeLane !== opening.isRange) return false
    root.intervals = opening.condition.intervals
    const regrouping = family.lane.add(root)
    if (!regrouping) return false
    root.family = family
    this.withdraw(root)
    this.apply(regrouping, family, root)
    return true
  }

  /** Makes a family of a root that was waiting. */
  private found(first: Candidate, { hash, isRange }: Opening): Family | undefined {
    const term = this.forms.of(first.member).stated[0]!
    const own = openingsOf(term).find((opening) => opening.hash === hash && opening.isRange === isRange)?.condition
    const text = own && templateText(first.text, term, own.id)
    if (!own || text === undefined) {
      this.byHash.delete(hash)
      return undefined
    }
    const lane = isRange ? new RangeLane<Candidate>() : new ValueLane<Candidate>()
    first.intervals = own.intervals
    this.stopWaiting(first)
    if (!lane.add(first)) return undefined
    first.family = { hash, id: own.id, key: templateKey(term, own.id), text, lane }
    this.byHash.set(hash, first.family)
    return first.family
  }

  private stopWaiting(root: Candidate): void {
    for (const hash of root.waitsAt ?? []) if (this.byHash.get(hash) === root) this.byHash.delete(hash)
    root.waitsAt = undefined
  }

  /** `cause` is the root that came or went. It lends the merged filters the conditions that they share. */
  private apply({ gone, made, gained }: Regrouping<Candidate>, family: Family, cause: Candidate): void {
    // One that hides others goes last: if its successor covers it, they are handed over in one step.
    const hiders = gone.filter((group) => this.mergedFor.get(group)?.firstChild)
    for (const group of gone) if (!hiders.includes(group)) this.dissolve(group)
    for (const group of made) {
      if (group.sole) this.show(group.sole)
      else this.announceMerged(group, family, this.forms.of(cause.member).stated[0]!, gained)
    }
    for (const group of hiders) this.dissolve(group)
  }

  private dissolve(group: Group<Candidate>): void {
    if (group.sole) this.withdraw(group.sole)
    else this.merged.remove(this.mergedFor.get(group)!)
    this.mergedFor.delete(group)
  }

  private announceMerged(group: Group<Candidate>, { id, text }: Family, like: Term, gained: Intervals): void {
    const at = like.findIndex((condition) => condition.id === id)
    const condition = { ...like[at]!, intervals: group.intervals }
    const form = formOf([like.with(at, condition)])
    this.mergedFor.set(group, this.merged.add(text + conditionText(condition, group.intervals), form, true))
    if (gained.length === 0) return
    const hiding = this.hideNewlyCovered(form, condition, gained)
    if (!finishes(hiding, STEPS_AT_ONCE)) this.backlog.defer(hiding)
  }

  private *hideNewlyCovered({ spelled }: Form, condition: Condition, gained: Intervals): Task {
    for (const term of spelled) {
      const piece = { term, outline: hullOf(term) }
      for (const range of gained) {
        const reach = { id: condition.id, stretch: stretchOf(range) }
        for (const root of this.roots.tagsInside(piece, reach)) {
          if (root) this.reconsider(root)
          yield
        }
      }
    }
  }

  private show(root: Candidate): void {
    root.shown = 'itself'
    this.announcements.add(root.text)
    this.reconsider(root)
  }

  /** Hides a root that is announced as it is, if a merged filter covers it. */
  private reconsider(root: Candidate): void {
    if (root.shown !== 'itself') return
    if (this.merged.hasCoverFor(root.member)) {
      this.withdraw(root)
      root.shown = this.merged.add(root.text, this.forms.of(root.member))
    } else if (this.merged.isRehoming) this.backlog.deferToEnd(() => this.reconsider(root))
  }

  private withdraw(root: Candidate): void {
    if (root.shown === 'itself') this.announcements.delete(root.text)
    else if (root.shown) this.merged.remove(root.shown)
    root.shown = undefined
  }
}

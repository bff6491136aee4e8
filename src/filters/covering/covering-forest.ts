import { compileFilter, type Filter } from '../filter.js'
import { HashTable } from '../normal-form/hash-table.js'
import { termsOf } from '../normal-form/terms.js'
import { Announcements, type Changes } from './announcements.js'
import { Backlog } from './backlog.js'
import type { Node } from './hierarchy.js'
import { formOf, RecentForms } from './members.js'
import { type Candidate, Merger } from './merger.js'

/**
 * The filters that are wanted for one event type, and the few that need be announced to get their events.
 *
 * At every moment the announced filters together cover every member. Once `work` returns false, none of them covers
 * another, and they match exactly what the members match. A member that no event can match is never announced.
 */
export class CoveringForest {
  private readonly members = new HashTable<string, Node<Candidate>>()
  private readonly backlog = new Backlog()
  private readonly announcements = new Announcements()
  private readonly hierarchy = new Merger(new RecentForms(), this.backlog, this.announcements).roots
  private count = 0

  /** How many members there are, counting repeats. */
  get size(): number {
    return this.count
  }

  get announcedCount(): number {
    return this.announcements.size
  }

  /** Members are told apart by their text. One that is added twice must be removed twice. */
  add(filter: Filter): void {
    const known = this.members.get(filter.text)
    if (known) known.count++
    else this.members.set(filter.text, this.hierarchy.add(filter.text, formOf(termsOf(filter.expression))))
    this.count++
  }

  /** False if it was not a member. */
  remove(filter: string | Filter): boolean {
    const text = typeof filter === 'string' ? filter : filter.text
    const member = this.members.get(text)
    if (!member) return false
    this.count--
    if (--member.count > 0) return true
    this.members.delete(text)
    this.hierarchy.remove(member)
    return true
  }

  /**
   * Does some of the work that changes have left: finding homes for what a removed filter hid, and hiding what a new
   * one covers. A step takes some microseconds. Says whether more remains.
   */
  work(steps: number): boolean {
    return this.backlog.work(steps)
  }

  announced(): Iterable<string> {
    return this.announcements.texts()
  }

  /** The members. If they change meanwhile, some may be missed or come twice. */
  texts(): Iterable<string> {
    return this.members.keys()
  }

  /** What a member hides directly, or the roots that a merged filter stands for, with an undefined after each step. */
  *under(text: string): Generator<string | undefined> {
    const member = this.members.get(text)
    const form = () => formOf(termsOf(compileFilter(text).expression))
    for (const hidden of member?.children() ?? this.hierarchy.rootsInside(form())) yield hidden?.text
  }

  /** Of a member, or of a merged filter. */
  describe(text: string): { holders: number; hidesOthers: boolean } {
    const member = this.members.get(text)
    return { holders: member?.count ?? 0, hidesOthers: !member || member.firstChild !== undefined }
  }

  /** The net change in the announced filters since the last call. Apply both lists at once, or a hole may open. */
  takeChanges(): Changes {
    return this.announcements.takeChanges()
  }
}

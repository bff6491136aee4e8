import type { InterestChange, MessageOf } from '../protocol/link-messages.js'
import type { Cover } from './cover.js'
import type { Interest } from './interest.js'
import type { Neighbour } from './neighbour.js'

/** Small enough that taking one in holds no broker up. */
const FILTERS_PER_MESSAGE = 250
const CHARACTERS_PER_MESSAGE = 100_000

/** What this broker asks of one neighbour: every type that it wants, and filters for those that the neighbour offers. */
export class Announcer {
  /** The revisions of the last change made, and of the last for which the neighbour has listed its logs. */
  version = 0
  listed = 0
  private readonly neighbour: Neighbour
  private readonly interest: Interest
  private readonly epoch: string
  private readonly asked = new Map<string, Cover | undefined>()
  private readonly offered = new Set<string>()
  private readonly unreviewed = new Set<string>()
  private changes: InterestChange[] = []
  private needsSnapshot = false

  constructor(neighbour: Neighbour, interest: Interest, epoch: string) {
    this.neighbour = neighbour
    this.interest = interest
    this.epoch = epoch
    for (const type of interest.demands.keys()) this.unreviewed.add(type)
  }

  /** `held` is what the neighbour still has, so that a change of route costs no snapshot. */
  greeted(held: string | undefined): void {
    this.needsSnapshot = held !== `${this.epoch}/${this.version}`
    this.listed = this.needsSnapshot ? 0 : this.version
  }

  offer(types: readonly string[]): void {
    for (const type of types) {
      if (this.offered.has(type)) continue
      this.offered.add(type)
      if (this.asked.has(type)) this.unreviewed.add(type)
    }
  }

  change(change: InterestChange): void {
    this.changes.push(change)
  }

  /** Call just after the covers have handed over their changes. */
  announce(changedTypes: ReadonlySet<string>): void {
    for (const type of changedTypes) this.review(type)
    for (const type of this.unreviewed) this.review(type)
    // Clearing even an empty set makes a new table, and a hub does this for each leaf at every step.
    if (this.unreviewed.size > 0) this.unreviewed.clear()
    const snapshot = this.needsSnapshot && this.neighbour.greeted
    if (this.changes.length === 0 && !snapshot) return
    const changes = snapshot ? [...this.asked].map(([type, cover]) => wholeOf(type, cover)) : this.changes
    this.changes = []
    this.version = ++this.interest.revision
    if (!this.neighbour.greeted) return
    this.needsSnapshot = false
    const messages = messagesOf(changes)
    if (snapshot) messages[0]!.snapshotOf = this.epoch
    messages.at(-1)!.version = this.version
    for (const message of messages) this.neighbour.channel.send(message)
  }

  close(): void {
    for (const [type, cover] of this.asked) {
      cover?.announcers.delete(this)
      this.interest.changedTypes.add(type)
    }
  }

  private review(type: string): void {
    const demand = this.interest.demands.get(type)
    const audience = demand?.audienceOf(this.neighbour)
    const before = this.asked.get(type)
    if (!demand || !audience) {
      before?.announcers.delete(this)
      if (this.asked.delete(type)) this.change({ type, dropped: true })
      return
    }
    // Anything may be published beyond the hub.
    const offered = this.neighbour.role === 'hub' || this.offered.has(type)
    const due = offered ? this.interest.coverOf(demand, audience) : undefined
    // Meanwhile the leaf keeps a cover that holds all it needs, or has none, and then its events wait in its log.
    const cover = due?.whole === false ? before : due
    if (this.asked.has(type) && cover === before) return
    this.asked.set(type, cover)
    before?.announcers.delete(this)
    cover?.announcers.add(this)
    const whole = wholeOf(type, cover)
    const gone = new Set(before?.forest.announced())
    this.change({ ...whole, add: whole.add?.filter((text) => !gone.delete(text)), remove: [...gone] })
  }
}

function wholeOf(type: string, cover: Cover | undefined): InterestChange {
  return cover ? { type, add: [...cover.forest.announced()], filled: true } : { type }
}

/** Additions go before removals, so that a delta opens no hole while it is only half taken in. */
function messagesOf(changes: InterestChange[]): MessageOf<'interest'>[] {
  const messages: MessageOf<'interest'>[] = [{ kind: 'interest', changes: [] }]
  let filters = 0
  let characters = 0
  /** The last message's changes, or a new one's if that is full. */
  const withRoomFor = (text: string): InterestChange[] => {
    if (filters >= FILTERS_PER_MESSAGE || characters >= CHARACTERS_PER_MESSAGE) {
      messages.push({ kind: 'interest', changes: [] })
      filters = characters = 0
    }
    filters++
    characters += text.length
    return messages.at(-1)!.changes
  }
  for (const { add = [], remove = [], ...rest } of changes) {
    const { type } = rest
    for (const [act, texts] of [
      ['add', add],
      ['remove', remove],
    ] as const) {
      let piece: string[] | undefined
      for (const text of texts) {
        const pieces = withRoomFor(text)
        if (!piece || pieces.length === 0) {
          piece = []
          pieces.push({ type, [act]: piece })
        }
        piece.push(text)
      }
    }
    if (rest.filled || rest.dropped || add.length + remove.length === 0) withRoomFor(type).push(rest)
  }
  return messages
}

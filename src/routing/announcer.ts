import type { InterestChange, MessageOf } from '../protocol/link-messages.js'
import type { Cover, Interest } from './interest.js'
import type { Neighbour } from './neighbour.js'

/** Small enough that taking one in holds no broker up. */
const FILTERS_PER_MESSAGE = 250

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
    this.unreviewed.clear()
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
    const cover = offered ? this.interest.coverOf(demand, audience) : undefined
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
  let room = FILTERS_PER_MESSAGE
  const put = (piece: InterestChange): void => {
    if (room <= 0) {
      messages.push({ kind: 'interest', changes: [] })
      room = FILTERS_PER_MESSAGE
    }
    messages.at(-1)!.changes.push(piece)
    room -= piece.add?.length ?? piece.remove?.length ?? 1
  }
  for (const { add = [], remove = [], ...rest } of changes) {
    const { type } = rest
    for (let at = 0; at < add.length; at += FILTERS_PER_MESSAGE)
      put({ type, add: add.slice(at, at + FILTERS_PER_MESSAGE) })
    for (let at = 0; at < remove.length; at += FILTERS_PER_MESSAGE) {
      put({ type, remove: remove.slice(at, at + FILTERS_PER_MESSAGE) })
    }
    if (rest.filled || rest.dropped || add.length + remove.length === 0) put(rest)
  }
  return messages
}

import { Block } from '../../protocol/block.js'
import { type Clock, every } from '../../protocol/clock.js'
import { CovercastError } from '../../protocol/errors.js'
import type { Principal } from '../../protocol/principal.js'
import { Gleaner } from '../../protocol/quick-json/gleaning.js'
import type { Attributes } from '../../protocol/record.js'
import { subjectKeyOf } from '../../storage/event-key.js'
import type { Log } from '../../storage/log.js'
import type { Change, Store } from '../../storage/store.js'
import type { Meters } from '../meters.js'
import type { Veto } from '../rights/publish-rights.js'
import { checkedAttributes, recordFault, typeFault } from './checks.js'
import { HeldTopics, HeldTypes } from './held-names.js'
import { type Producer, Producers } from './producers.js'
import { RecentIds, scopedId } from './recent-ids.js'

const SWEEP_MS = 60_000

export type Refusal = [index: number, reason: string]

/** The way into the log for clients' events: each is checked alone, and repeats are dropped. */
export class Publishing {
  /** Set by the broker that counts what is refused and what is dropped as a repeat. */
  meters: Meters | undefined
  /** Told of each event that is refused for want of room. */
  overLimit: ((holder: Principal, reason: string) => void) | undefined
  readonly types: HeldTypes
  private readonly topics: HeldTopics
  private readonly gleaner = new Gleaner()
  private readonly log: Log
  private readonly producers: Producers
  private readonly ids: RecentIds
  /** Stops the sweep of expired ids and producers. */
  readonly close: () => void

  static async open({ log, store, clock }: { log: Log; store: Store; clock: Clock }): Promise<Publishing> {
    const publishing = new Publishing(log, clock, await Producers.open(store), await RecentIds.open(store))
    await publishing.types.load(store)
    await publishing.topics.load(store)
    return publishing
  }

  private constructor(log: Log, clock: Clock, producers: Producers, ids: RecentIds) {
    this.log = log
    this.producers = producers
    this.ids = ids
    this.types = new HeldTypes(log)
    this.topics = new HeldTopics(log)
    // A sweep that fails loses nothing, and publishers hear of the failure themselves.
    this.close = every(clock, SWEEP_MS, () => void this.sweep().catch(() => {}))
    log.onFailure(() => {
      producers.rollBack()
      ids.rollBack()
    })
  }

  /** Resolves with the refused events once the others are stored. Blocks enter the log in the order of the calls. */
  async publish(block: Block, producer?: Producer, veto?: Veto): Promise<Refusal[]> {
    const standing = producer ? this.producers.standing(producer) : 'new'
    if (standing === 'missed') {
      throw new CovercastError(
        'uncertain',
        'These events were sent again, and the first attempt is not known to have stored them all',
      )
    }
    const now = this.log.now()
    this.ids.expire(now)
    const { picks, refusals, metLimit } = this.sift(block, standing === 'new', veto, producer?.holder)
    if (this.meters) this.meters.eventsRepeated += block.count - picks.length - refusals.length
    const changes: Change[] = []
    if (this.producers.isCrowded) this.producers.expire(now, changes)
    const taken = producer && standing === 'new' ? this.producers.take(producer, metLimit, now, changes) : undefined
    // A repeat appends nothing, and so settles after the original, and fails if that does.
    await this.append(block.select(picks), now, changes, taken, producer?.holder)
    return refusals
  }

  private sift(
    block: Block,
    storing: boolean,
    veto: Veto | undefined,
    holder: Principal | undefined,
  ): { picks: number[]; refusals: Refusal[]; metLimit: boolean } {
    const picks: number[] = []
    const refusals: Refusal[] = []
    const scope = holder ? `${holder.id}/` : ''
    let soundType: string | undefined
    let metLimit = false
    for (let at = 0; at < block.count; at++) {
      const type = block.types[at]!
      const attributes = checkedAttributes(block, at)
      const malformed = typeof attributes === 'string' ? attributes : recordFault(block, at, this.gleaner)
      const barred = malformed ?? veto?.(at)
      let fault = barred ?? (type === soundType ? undefined : this.admitType(type, storing, holder))
      if (storing && typeof attributes === 'object' && attributes.copyOf !== undefined)
        fault ??= this.admitTopic(attributes, holder)
      if (fault !== undefined) {
        this.meters?.refusals.publish.add(malformed ? 'bad_event' : barred ? 'forbidden' : 'bad_type')
        refusals.push([at, fault])
        metLimit ||= barred === undefined && typeFault(type) === undefined
        continue
      }
      soundType = type
      const id = typeof attributes === 'object' ? scopedId(attributes) : undefined
      if (storing && (id === undefined || this.ids.admit(type, scope + id))) picks.push(at)
    }
    block.dropText()
    return { picks, refusals, metLimit }
  }

  /** A repeat found room the first time, and takes none now. */
  private admitType(type: string, storing: boolean, holder: Principal | undefined): string | undefined {
    const fault = this.types.has(type) ? undefined : typeFault(type)
    const refusal = storing && fault === undefined ? this.reported(this.types.use(type, holder), holder) : undefined
    return refusal === undefined ? fault : `${refusal} Put what varies in the subject.`
  }

  private admitTopic(attributes: Attributes, holder: Principal | undefined): string | undefined {
    return this.reported(this.topics.use(subjectKeyOf(attributes)!, holder, attributes.deleted === true), holder)
  }

  private reported(refusal: string | undefined, holder: Principal | undefined): string | undefined {
    if (refusal !== undefined && holder) this.overLimit?.(holder, refusal)
    return refusal
  }

  private sweep(): Promise<void> {
    const now = this.log.now()
    const changes: Change[] = []
    this.gleaner.forget()
    this.ids.expire(now)
    this.topics.expire(now)
    this.producers.expire(now, changes)
    return this.append(Block.empty, now, changes)
  }

  private async append(
    block: Block,
    now: number,
    changes: Change[],
    taken?: () => void,
    holder?: Principal,
  ): Promise<void> {
    this.types.save()
    this.topics.save()
    const recorded = this.ids.record(now, holder?.id ?? '', changes)
    await this.log.append(block, changes)
    recorded()
    taken?.()
  }
}

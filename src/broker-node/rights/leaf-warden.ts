import type { Block } from '../../protocol/block.js'
import type { Request } from '../../protocol/circuits.js'
import { CovercastError } from '../../protocol/errors.js'
import type { EntryUpdate, InterestChange, Message } from '../../protocol/link-messages.js'
import { isUnrestricted, type Principal } from '../../protocol/principal.js'
import { claimedPart, claimedQuery } from '../../protocol/queries.js'
import type { Warden } from '../../routing/links.js'
import { ENTRY_WEIGHT, nameWeightOf, weightOf } from '../../routing/listing-parts.js'
import { Access, both, overQuota } from '../../security/access.js'
import { checkedAttributes, recordFault } from '../publishing/checks.js'
import { type RightsContext, reportRefusal } from './client-rights.js'
import { guarded } from './guards.js'
import { checkPartOrder } from './part-rights.js'
import { vetoOf } from './publish-rights.js'

/** Of brokers, types and names, on one link. A broker that has been withdrawn still counts, until it dials again. */
const LISTED_LIMIT_BYTES = 64 * 1024 * 1024

/** What a leaf has listed of one broker. */
interface Heard {
  weight: number
  /** When each was first heard here. */
  readonly claims: Map<string, number>
}

/** A leaf may speak for itself and for the leaves under it, whose names start with its own and a slash. */
export function isWithinLeaf(name: string, leaf: string): boolean {
  return name === leaf || name.startsWith(`${leaf}/`)
}

/** Holds a leaf to its grant at its hub, so that a stolen one can neither speak for another site nor read its events. */
export class LeafWarden implements Warden {
  private readonly access: Access
  private readonly context: RightsContext
  private readonly heard = new Map<string, Heard>()
  private readonly followed = new Set<string>()
  private listedBytes = 0
  /** The parts of a long listing are kept as they are until its end. */
  private gatheredBytes = 0

  constructor(principal: Principal, context: RightsContext) {
    this.access = new Access(principal)
    this.context = context
  }

  get holder(): Principal {
    return this.access.principal
  }

  guard(request: Request): Request {
    return guarded(request, this.access)
  }

  checkOnward(request: Request): void {
    checkPartOrder(request, this.access)
    // It would pass events on under the names of their origins, and nobody could check that.
    if (request.service !== 'durables.join') return
    throw new CovercastError(
      'forbidden',
      `The durable subscription is kept under the leaf "${this.access.principal.name}", and is read there.`,
    )
  }

  screen(message: Message, filtersHeld: number): Message | undefined {
    const { principal } = this.access
    if (message.kind === 'forget') return isUnrestricted(principal) ? message : undefined
    if (message.kind === 'follow' && !this.followed.has(message.log)) {
      this.followed.add(message.log)
      this.keep(ENTRY_WEIGHT)
    }
    if (message.kind === 'unfollow' && this.followed.delete(message.log)) this.keep(-ENTRY_WEIGHT)
    if (message.kind === 'interest') {
      if (filtersHeld >= principal.quota.subscriptions && message.changes.some(({ add }) => add?.length)) {
        throw overQuota(principal, `${principal.quota.subscriptions} filters`)
      }
      return { ...message, changes: message.changes.flatMap((change) => this.narrow(change)) }
    }
    if (!('entries' in message)) return message
    const entries = message.entries.filter(({ name }) => isWithinLeaf(name, principal.name))
    if (message.kind !== 'entries') this.gatheredBytes = 0
    else this.gatheredBytes += entries.reduce((sum, entry) => sum + weightOf(entry), ENTRY_WEIGHT)
    this.check(this.gatheredBytes)
    return { ...message, entries: entries.map((entry) => this.confine(entry)) }
  }

  /** An honest leaf refuses such events itself, so none of its own is lost here. */
  sift(block: Block): Block {
    if (block.count === 0) return block
    const { principal } = this.access
    const veto = vetoOf([this.access], block, principal.name)
    const picks: number[] = []
    for (let at = 0; at < block.count; at++) {
      const attributes = checkedAttributes(block, at, 'broker')
      const reason = (typeof attributes === 'string' ? attributes : undefined) ?? recordFault(block, at) ?? veto?.(at)
      if (reason === undefined) picks.push(at)
      else reportRefusal(this.context, principal, 'forbidden', `An event from a leaf was dropped: ${reason}`)
    }
    return block.select(picks)
  }

  private keep(weight: number): void {
    this.listedBytes += weight
    this.check(this.listedBytes)
  }

  private check(bytes: number): void {
    if (bytes > LISTED_LIMIT_BYTES) throw overQuota(this.holder, '64 MiB of brokers, types and names')
  }

  private narrow(change: InterestChange): InterestChange[] {
    const scope = this.access.readable(change.type)
    if (scope === undefined) return []
    const { add = [], remove = [] } = change
    return [
      { ...change, add: add.map((filter) => both(filter, scope)), remove: remove.map((filter) => both(filter, scope)) },
    ]
  }

  /** Durable subscriptions come and go all day, so what is released, or is listed afresh, is given back. */
  private confine(entry: EntryUpdate): EntryUpdate {
    const before = this.heard.get(entry.name)
    const weightBefore = before?.weight ?? 0
    const heard = (!entry.fresh && before) || { weight: ENTRY_WEIGHT, claims: new Map<string, number>() }
    this.heard.set(entry.name, heard)
    for (const type of entry.types) heard.weight += nameWeightOf(type)
    const claims = entry.claims
      ?.filter(([claim]) => this.mayClaim(claim))
      .map(([claim, madeAt]): [string, number | null] => {
        heard.weight += nameWeightOf(claim) * (Number(madeAt !== null) - Number(heard.claims.has(claim)))
        // A claim counts from when it was heard here, or a leaf could take any name by saying that it came first.
        if (madeAt === null) heard.claims.delete(claim)
        else heard.claims.set(claim, before?.claims.get(claim) ?? this.context.clock.now())
        return [claim, madeAt === null ? null : Math.max(madeAt, heard.claims.get(claim)!)]
      })
    this.keep(heard.weight - weightBefore)
    return { ...entry, types: entry.types.filter((type) => this.access.writable(type) !== undefined), claims }
  }

  /** Others' queries wait for, and are planned on the word of, whoever has a query or a part named after their input. */
  private mayClaim(claim: string): boolean {
    const results = claimedQuery(claim) ?? claimedPart(claim)
    return results === undefined || this.access.writable(results) !== undefined
  }
}

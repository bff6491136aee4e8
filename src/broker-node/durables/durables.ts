import * as z from 'zod'
import { Block } from '../../protocol/block.js'
import { answering, call, errorOf, type Party, postponed } from '../../protocol/circuits.js'
import { every } from '../../protocol/clock.js'
import { type DurableInfo, durableClaim, durableInfoSchema, type Join, joinSchema } from '../../protocol/durables.js'
import { CovercastError } from '../../protocol/errors.js'
import { checked } from '../../protocol/frame.js'
import type { Askers } from '../../protocol/principal.js'
import { Shares } from '../../protocol/shares.js'
import { checkOwns, narrowedFor, overQuota, owns } from '../../security/access.js'
import type { Store } from '../../storage/store.js'
import { scanJson } from '../../storage/stored-json.js'
import type { Gatekeeper } from '../admission/gatekeeper.js'
import { fitted, TOO_LONG_TO_LIST } from '../listings.js'
import type { HeldTypes } from '../publishing/held-names.js'
import { checkMayJoin, checkSame, checkSpec, deadLetterOf, mayJoin } from './checks.js'
import { Durable, type DurableContext, type DurableRecord, LEDGER_PREFIX, SPEC_PREFIX, takenOver } from './durable.js'
import { countService, lagOf } from './lag.js'
import type { SavedLedger } from './ledger.js'

const DURABLE_LIMIT = 20_000
const FORWARD_LIMIT = 4
const TICK_MS = 250
const CLAIM = /^durable subscription "(.*)"$/s

export interface DurablesContext extends DurableContext {
  readonly store: Store
  readonly publishing: { readonly types: HeldTypes }
  readonly joined: Promise<void>
  readonly gatekeeper?: Gatekeeper
}

/** The durable subscriptions that this broker keeps, and the way to those that others keep. */
export class Durables {
  private readonly context: DurablesContext
  private readonly byName = new Map<string, Durable>()
  private readonly shares = new Shares(DURABLE_LIMIT, `${DURABLE_LIMIT} durable subscriptions at one broker`)
  private readonly stopTicking: () => void

  static async open(context: DurablesContext): Promise<Durables> {
    const ledgers = new Map<string, SavedLedger>()
    const records: DurableRecord[] = []
    for await (const [name, saved] of scanJson<SavedLedger>(context.store, LEDGER_PREFIX)) ledgers.set(name, saved)
    for await (const [, record] of scanJson<DurableRecord>(context.store, SPEC_PREFIX)) records.push(record)
    const durables = new Durables(context)
    for (const record of records) {
      context.router.claims.hold(durableClaim(record.spec.name), record.claimedAt)
      durables.byName.set(record.spec.name, new Durable(record, ledgers.get(record.spec.name) ?? { logs: [] }, context))
      durables.shares.count(record.owners.at(-1)?.id, 1)
    }
    return durables
  }

  private constructor(context: DurablesContext) {
    this.context = context
    const { services, claims, clock } = context.router
    const named = z.object({ name: z.string() })
    services.offer('durables.join', (args, caller, askers) =>
      postponed(caller, this.admit(checked(args, joinSchema), askers)),
    )
    services.offer('durables.count', countService(context.router))
    services.offer(
      'durables.here',
      answering(z.unknown(), async (_, askers) => ({ value: await this.describeAll(askers) })),
    )
    services.offer(
      'durables.list',
      answering(z.unknown(), async (_, askers) => ({ value: await this.list(askers) })),
    )
    services.offer(
      'durables.remove',
      answering(named, ({ name }, askers) => this.remove(this.owned(name, askers))),
    )
    services.offer(
      'durables.seek',
      answering(named.extend({ since: z.number().optional() }), async ({ name, since }, askers) => {
        await this.owned(name, askers).seek(since)
        return {}
      }),
    )
    claims.onConflict.add((claim, holder) => this.yieldName(claim, holder))
    context.router.onReplace.add(() => {
      for (const durable of this.byName.values()) durable.logReplaced()
    })
    this.stopTicking = every(clock, TICK_MS, () => {
      for (const durable of this.byName.values()) durable.tick()
    })
  }

  async stop(): Promise<void> {
    this.stopTicking()
    await Promise.all([...this.byName.values()].map((durable) => durable.stop()))
  }

  /** Finds or makes the subscription, and returns what joins a member to it. */
  private async admit(join: Join, askers: Askers): Promise<(caller: Party) => Party> {
    const { router, joined, gatekeeper } = this.context
    const { spec, again, forwards } = join
    // On a leaf, dead letters must pass its own grant too, or its hub would drop them.
    checkSpec(spec, gatekeeper ? [...askers, gatekeeper.self] : askers)
    const filter = narrowedFor(askers, spec.types, spec.filter)
    if (!again && !this.byName.has(spec.name)) {
      await joined
      const to = await router.claims.acquire(durableClaim(spec.name))
      if (to !== router.name) {
        if (forwards >= FORWARD_LIMIT)
          throw new CovercastError('unreachable', `The name "${spec.name}" is changing hands.`)
        const args = { ...join, forwards: forwards + 1 }
        return (caller) => router.services.open({ service: 'durables.join', to, args, askers }, caller)
      }
      if (!this.byName.has(spec.name)) await this.create({ spec, filter, owners: askers })
    }
    const durable = this.named(spec.name)
    checkMayJoin(durable.record, askers)
    checkSame(durable.record.spec, spec)
    await this.checkRightful(durable)
    if (!again && owns(askers, durable.record.owners)) await this.adopt(durable, join)
    return (caller) => {
      // Any of this may have changed while the member's settings were stored.
      const current = this.named(spec.name)
      if (current.record.reader !== (spec.shared ? undefined : join.member)) throw errorOf(takenOver(spec.name))
      if (current.yieldsTo !== undefined)
        throw new CovercastError('conflict', conflictOf(durableClaim(spec.name), current.yieldsTo))
      return current.join(join, caller, askers.at(-1))
    }
  }

  private async create(asked: Pick<DurableRecord, 'spec' | 'filter' | 'owners'>): Promise<void> {
    const { spec } = asked
    const { router, log } = this.context
    const claim = durableClaim(spec.name)
    try {
      this.takeRoom(asked)
    } catch (error) {
      await router.claims.release(claim)
      throw error
    }
    const record = { ...asked, claimedAt: router.claims.madeAt(claim)!, startedAt: log.now(), run: log.now() }
    this.byName.set(spec.name, new Durable(record, undefined, this.context))
  }

  private takeRoom({ spec, filter, owners }: Pick<DurableRecord, 'spec' | 'filter' | 'owners'>): void {
    const { router, publishing } = this.context
    const owner = owners.at(-1)
    if (owner && this.shares.heldBy(owner.id) >= owner.quota.subscriptions)
      throw overQuota(owner, `${owner.quota.subscriptions} durable subscriptions`)
    this.shares.check(owner)
    router.subscribers.checkRoomFor({ types: spec.types, filter }, owners)
    publishing.types.reserve(deadLetterOf(spec), owner)
    this.shares.count(owner?.id, 1)
  }

  /** Several may share a type of dead letters. */
  private giveBack(types: string[]): void {
    const isUsed = (type: string) =>
      [...this.byName.values()].some(({ record }) => deadLetterOf(record.spec)[0] === type)
    this.context.publishing.types.giveBack(types.filter((type) => !isUsed(type)))
  }

  /** A new member's settings replace the old, and it is on disk as the reader before it is told that it has joined. */
  private async adopt(durable: Durable, { spec, member }: Join): Promise<void> {
    const kept = durable.record.spec
    const { ackTimeoutMs = kept.ackTimeoutMs, maxTries = kept.maxTries, deadLetter = kept.deadLetter } = spec
    const [before, after] = [deadLetterOf(kept), deadLetterOf({ ...kept, maxTries, deadLetter })]
    this.context.publishing.types.reserve(after, durable.record.owners.at(-1))
    Object.assign(kept, { ackTimeoutMs, maxTries, deadLetter })
    if (before[0] !== after[0]) this.giveBack(before)
    if (!kept.shared) durable.record.reader = member
    await durable.store()
  }

  private named(name: string): Durable {
    const durable = this.byName.get(name)
    if (!durable)
      throw new CovercastError('not_found', `There is no ${durableClaim(name)} at "${this.context.router.name}".`)
    durable.checkRunning()
    return durable
  }

  private owned(name: string, askers: Askers): Durable {
    const durable = this.named(name)
    checkOwns(askers, durable.record.owners, `the ${durableClaim(name)}`)
    return durable
  }

  private yieldName(claim: string, holder: string): void {
    const name = CLAIM.exec(claim)?.[1]
    const durable = name === undefined ? undefined : this.byName.get(name)
    if (!durable || durable.yieldsTo === holder) return
    durable.yieldsTo = holder
    const message = conflictOf(claim, holder)
    durable.dismissAll({ code: 'conflict', message })
    this.context.system.publish('durable', { name, state: 'paused' }, message)
  }

  private async checkRightful(durable: Durable): Promise<void> {
    if (durable.yieldsTo === undefined) return
    const { claims, name } = this.context.router
    const claim = durableClaim(durable.record.spec.name)
    const holder = (await claims.survey(claim))[0]?.name ?? name
    if (holder !== name) throw new CovercastError('conflict', conflictOf(claim, holder))
    durable.yieldsTo = undefined
  }

  private async remove(durable: Durable): Promise<object> {
    const { name } = durable.record.spec
    const { log, router } = this.context
    durable.discard({ code: 'not_found', message: `The ${durableClaim(name)} has been removed.` })
    if (this.byName.delete(name)) this.shares.count(durable.record.owners.at(-1)?.id, -1)
    this.giveBack(deadLetterOf(durable.record.spec))
    const removed = log.append(
      Block.empty,
      [SPEC_PREFIX, LEDGER_PREFIX].map((prefix) => [prefix + name, undefined]),
    )
    await Promise.all([removed, router.claims.release(durableClaim(name))])
    return {}
  }

  private async describeAll(askers: Askers): Promise<DurableInfo[]> {
    const { router } = this.context
    const infos: DurableInfo[] = []
    for (const { record, run, yieldsTo } of [...this.byName.values()]) {
      const { name, types, filter, shared, key } = record.spec
      if (!mayJoin(record, askers)) continue
      await run.live.promise
      const { members } = run.group
      const { count, exact } = await lagOf(run, router)
      infos.push({
        ...{
          name,
          host: router.name,
          types,
          filter,
          shared,
          key,
          members: members.length,
          lag: count,
          lagExact: exact,
        },
        state: yieldsTo === undefined ? 'running' : 'paused',
        reason: yieldsTo === undefined ? undefined : conflictOf(durableClaim(name), yieldsTo),
        unacknowledged: members.reduce((sum, { entries }) => sum + entries.size, 0),
      })
    }
    return fitted(infos, ({ name }) => this.byName.get(name)?.record.owners.at(-1)?.id, briefOf)
  }

  private async list(askers: Askers): Promise<DurableInfo[]> {
    const { claims, services } = this.context.router
    const lists = (await claims.survey()).map(async ({ name: host, claims: held }) => {
      const names = held.flatMap((claim) => CLAIM.exec(claim)?.[1] ?? [])
      if (names.length === 0) return []
      const answer = await call(
        services.open,
        { service: 'durables.here', to: host, askers },
        z.array(durableInfoSchema),
      ).catch(() => {})
      return answer ? answer.value : owns(askers, []) ? names.map((name) => outOfReach(name, host)) : []
    })
    const all = (await Promise.all(lists)).flat().sort((a, b) => (a.name < b.name ? -1 : Number(a.name > b.name)))
    return fitted(all, ({ host }) => host, briefOf)
  }
}

function briefOf(info: DurableInfo): DurableInfo {
  return { ...info, types: [], filter: '', key: undefined, reason: TOO_LONG_TO_LIST }
}

function outOfReach(name: string, host: string): DurableInfo {
  const unknown = { types: [], filter: '', shared: false, members: 0, lag: 0, lagExact: false, unacknowledged: 0 }
  return { name, host, state: 'unreachable', ...unknown }
}

function conflictOf(claim: string, holder: string): string {
  return `The ${claim} was also made at "${holder}", earlier, during a partition. This copy is paused until one is removed.`
}

import { isDeepStrictEqual } from 'node:util'
import * as z from 'zod'
import { Block } from '../../../protocol/block.js'
import { messageOf } from '../../../protocol/errors.js'
import { Turns } from '../../../protocol/turns.js'
import type { Change } from '../../../storage/store.js'
import { jsonChange } from '../../../storage/stored-json.js'
import { Alarm } from '../alarm.js'
import type { HostContext } from '../hosted-query.js'
import type { Brokers } from './brokers.js'
import { Move } from './move.js'
import type { Order } from './orders.js'
import { disclosed, liveHolders, PLACEMENTS, type Placement, roleOf, runsAtSources } from './placement.js'

/** News of the network comes in bursts. */
const GATHER_MS = 50
const FIRST_RETRY_MS = 500
const LONGEST_RETRY_MS = 30_000

export interface KeeperContext extends Pick<HostContext, 'router' | 'log' | 'system'> {
  readonly brokers: Brokers
  /** Gives the placement to another broker, if it belongs there. */
  handOver(keeper: Keeper): Promise<void>
  /** The placement is no longer stored here. */
  ended(keeper: Keeper): Promise<void>
}

/** Brings one query's parts to what its placement says, and the placement to what its statement asks for. */
export class Keeper {
  /** Why a holder could not be given its order. */
  readonly troubles = new Map<string, string>()
  /** Why the last pass could not finish. */
  trouble: string | undefined
  /** It was read from a store, which may be a backup that is older than what the parts have been told. */
  mayBeRestored = false
  /** For each holder, the version that it has and the log that it had then. */
  private readonly synced = new Map<string, string>()
  private readonly alarm: Alarm
  private readonly writes = new Turns()
  private passing: Promise<void> = Promise.resolve()
  private next: Promise<void> | undefined
  private retryMs = FIRST_RETRY_MS
  private restUntilMs = 0
  private isClosed = false

  constructor(
    public placement: Placement,
    private readonly context: KeeperContext,
    /** Whoever applied it is still waiting, so the parts that start now miss nothing. */
    private isNew = false,
  ) {
    this.alarm = new Alarm(context.router.clock, () => void this.pass())
  }

  now(): number {
    return this.context.log.now()
  }

  /** Stores a change, worked out from the placement as it stands when its turn comes. */
  change(
    edit: (now: Placement) => Partial<Placement> | Promise<Partial<Placement>>,
    more: Change[] = [],
  ): Promise<void> {
    return this.writes.take(async () => {
      const placement = { ...this.placement, ...(await edit(this.placement)) }
      await this.context.log.append(Block.empty, [...more, jsonChange(PLACEMENTS + placement.id, placement)])
      this.placement = placement
    })
  }

  /** Resolves when all that can be done at present has been. */
  settle(): Promise<void> {
    this.restUntilMs = 0
    this.retryMs = FIRST_RETRY_MS
    return this.pass()
  }

  routeChanged(name: string): void {
    if (!this.context.brokers.isReachable(name)) this.synced.delete(name)
    this.wakeIn(GATHER_MS)
  }

  /** The broker is gone for good. */
  async forget(name: string): Promise<void> {
    const { holders, strays, heir, running } = this.placement
    if (![...holders, ...strays, heir].includes(name)) return
    const others = (names: string[]) => names.filter((each) => each !== name)
    await this.change((now) => ({
      strays: others(now.strays),
      heir: now.heir === name ? undefined : now.heir,
      ...(runsAtSources(running) && { holders: others(now.holders) }),
    }))
    if (this.placement.holders.includes(name)) await this.lose(name)
    await this.settle()
  }

  async pauseFor(reason: string, more: (now: Placement) => Partial<Placement> = () => ({})): Promise<void> {
    await this.change((now) => ({ paused: { reason }, version: now.version + 1, ...more(now) }))
    this.context.system.queryPaused(this.placement.running.name, reason)
    this.wakeIn(0)
  }

  orderFor(holder: string): Order {
    const { placement } = this
    const { running, paused, unborn } = placement
    const isExpected = !runsAtSources(running) && !unborn.includes(holder)
    return {
      role: roleOf(placement, holder, this.context.router.name),
      statement: disclosed(running),
      ageMs: Math.max(0, this.now() - running.startedAt),
      pausedFor: paused?.reason,
      ifAbsent: isExpected ? 'report' : this.isNew ? 'begin' : 'catch up',
    }
  }

  close(): void {
    this.isClosed = true
    this.alarm.cancel()
  }

  private wakeIn(delayMs: number): void {
    if (!this.isClosed) this.alarm.ringBy(this.context.router.clock.monotonic() + delayMs)
  }

  /** One pass runs at a time, and all who ask meanwhile share the next. */
  private pass(): Promise<void> {
    this.next ??= this.passing.then(async () => {
      this.next = undefined
      if (this.isClosed) return
      await this.reconcile().catch((error) => {
        this.trouble = messageOf(error)
        this.retryLater()
      })
    })
    this.passing = this.next
    return this.next
  }

  private retryLater(): void {
    this.restUntilMs = this.context.router.clock.monotonic() + this.retryMs
    this.wakeIn(this.retryMs)
    this.retryMs = Math.min(this.retryMs * 2, LONGEST_RETRY_MS)
  }

  private async reconcile(): Promise<void> {
    if (this.placement.heir !== undefined) return this.context.handOver(this)
    await this.findOrigins()
    await this.sync()
    const { isRemoved, strays } = this.placement
    if (isRemoved && strays.length === 0) return this.context.ended(this)
    const restMs = this.restUntilMs - this.context.router.clock.monotonic()
    if (restMs > 0) return this.wakeIn(restMs)
    await this.moveIfDue()
    await this.context.handOver(this)
    this.trouble = undefined
    if (this.troubles.size > 0) this.retryLater()
    else this.retryMs = FIRST_RETRY_MS
  }

  private async findOrigins(): Promise<void> {
    const { running, holders, isRemoved } = this.placement
    if (isRemoved || !runsAtSources(running)) return
    const known = new Set(holders)
    const found = this.context.brokers.originsOf(running).filter((name) => !known.has(name))
    if (found.length > 0) await this.change((now) => (now.isRemoved ? {} : { holders: [...now.holders, ...found] }))
  }

  private async moveIfDue(): Promise<void> {
    const { brokers } = this.context
    const { placement } = this
    const { wanted, running, holders, lost, isRemoved } = placement
    if (isRemoved || runsAtSources(running)) return
    const donors = liveHolders(placement)
    const takers = await brokers.choose(wanted, donors)
    const isInPlace = isDeepStrictEqual(takers, holders) && lost.length === 0 && wanted.revision === running.revision
    // A broker that is out of reach brings another pass when it returns.
    if (isInPlace || placement !== this.placement || ![...donors, ...takers].every((name) => brokers.isReachable(name)))
      return
    if (donors.some((name) => this.synced.get(name) !== this.markFor(name))) return
    try {
      await new Move(this, brokers, takers).run()
    } finally {
      await this.sync()
    }
  }

  /** Orders the holders first: a stray holds back the queries that read its results until they have taken over. */
  private async sync(): Promise<void> {
    const { brokers } = this.context
    if (this.placement.isMoving || this.mayBeRestored) {
      // Versions rise more slowly than stamps, so the present is above any that a backup has missed.
      const least = this.mayBeRestored ? Math.ceil(this.now()) : 0
      await this.change(({ version }) => ({ version: Math.max(version + 1, least), isMoving: undefined }))
      this.mayBeRestored = false
    }
    const { id, version, running, holders, strays } = this.placement
    const holding = new Set(holders)
    for (const name of this.troubles.keys())
      if (!holding.has(name) || !brokers.isReachable(name)) this.troubles.delete(name)
    const due = liveHolders(this.placement).filter(
      (name) => brokers.isReachable(name) && this.synced.get(name) !== this.markFor(name),
    )
    const born = (await Promise.all(due.map((name) => this.order(name)))).flat()
    this.isNew = false
    const drops = strays
      .filter((name) => brokers.isReachable(name))
      .map(async (name) => {
        const dropping = brokers.tell(name, 'part.drop', { name: running.name, id, version })
        return dropping.then(
          () => name,
          () => this.wakeIn(this.retryMs),
        )
      })
    const dropped = new Set(await Promise.all(drops))
    if (!strays.some((name) => dropped.has(name)) && !this.placement.unborn.some((name) => born.includes(name))) return
    await this.change((now) => ({
      strays: now.strays.filter((name) => !dropped.has(name)),
      unborn: now.unborn.filter((name) => !born.includes(name)),
    }))
  }

  /** Resolves with the holder if it has its part. */
  private async order(holder: string): Promise<string[]> {
    const mark = this.markFor(holder)
    try {
      const hasPart = await this.context.brokers.ask(holder, 'part.put', this.orderFor(holder), z.boolean())
      this.troubles.delete(holder)
      if (hasPart) this.synced.set(holder, mark)
      else await this.lose(holder)
      return [holder]
    } catch (error) {
      this.troubles.set(holder, messageOf(error))
      return []
    }
  }

  private markFor(holder: string): string {
    return `${this.placement.version} ${this.context.router.directory.routes.get(holder)?.logId}`
  }

  private async lose(holder: string): Promise<void> {
    if (this.placement.unborn.includes(holder) && this.placement.holders.length === 1) {
      return this.change(({ lost }) => ({ lost: [...lost, holder] }))
    }
    const reason = `the state of its part at "${holder}" is gone; resume the query to go on without it`
    await this.pauseFor(reason, ({ lost }) => ({ lost: [...lost, holder] }))
  }
}

import { createHash } from 'node:crypto'
import { Block } from '../../protocol/block.js'
import { CovercastError } from '../../protocol/errors.js'
import { isReservedType, TYPES_LIMIT } from '../../protocol/names.js'
import type { Principal } from '../../protocol/principal.js'
import { Shares } from '../../protocol/shares.js'
import type { Log } from '../../storage/log.js'
import type { Change, Store } from '../../storage/store.js'
import { jsonChange, scanJson } from '../../storage/stored-json.js'
import { KEEP_DELETES_MS } from '../../storage/upkeep.js'
import { RETAINED_LIMIT_BYTES, retainedCostOf } from '../latest/retained-index.js'

interface Holding {
  readonly name: string
  /** The grant that used the name first, and is charged for it. */
  readonly grant: string | undefined
  /** Another grant has used it since. */
  isShared?: true
  clearedAt?: number
}

/** Names that stay in the log once they are used, and so are counted against a grant's share, through restarts. */
abstract class HeldNames {
  protected readonly held = new Map<string, Holding>()
  protected readonly unsaved = new Set<string>()
  protected abstract readonly prefix: string
  protected abstract readonly shares: Shares
  protected abstract costOf(name: string): number

  constructor(protected readonly log: Log) {}

  async load(store: Store): Promise<void> {
    for await (const [, holding] of scanJson<Holding>(store, this.prefix)) this.enter(holding)
  }

  /** Call before the events that use the names are appended. After a failure, the next call tries again. */
  save(): void {
    if (this.unsaved.size === 0) return
    const names = [...this.unsaved]
    this.unsaved.clear()
    const changes = names.map((name): Change => {
      // A topic may be longer than the store's keys.
      const key = this.prefix + createHash('sha256').update(name).digest('base64url')
      return this.held.has(name) ? jsonChange(key, this.held.get(name)) : [key, undefined]
    })
    this.log.append(Block.empty, changes).catch(() => {
      for (const name of names) this.unsaved.add(name)
    })
  }

  /** Returns why not, if the holder has no room for it. */
  protected add(name: string, holder: Principal | undefined): string | undefined {
    const refusal = this.shares.refusal(holder, this.costOf(name))
    if (refusal !== undefined) return refusal
    this.enter({ name, grant: holder?.id })
    this.unsaved.add(name)
  }

  protected enter(holding: Holding): void {
    this.held.set(holding.name, holding)
    this.shares.count(holding.grant, this.costOf(holding.name))
  }

  protected remove({ name, grant }: Holding): void {
    this.held.delete(name)
    this.shares.count(grant, -this.costOf(name))
    this.unsaved.add(name)
  }
}

/** The types that this broker publishes, and those that its queries and dead letters are to have. */
export class HeldTypes extends HeldNames {
  protected readonly prefix = 'held/type/'
  protected readonly shares = new Shares(TYPES_LIMIT, `${TYPES_LIMIT} types at one broker`)

  /** What the broker appends of its own accord counts too, as nobody's. */
  override async load(store: Store): Promise<void> {
    await super.load(store)
    const advertise = (types: Iterable<string>): void => {
      for (const name of types) if (!this.has(name) && !isReservedType(name)) this.enter({ name, grant: undefined })
    }
    advertise(this.log.types)
    this.log.listen({ advertise, committed() {} })
  }

  protected costOf(): number {
    return 1
  }

  has(type: string): boolean {
    return this.held.has(type)
  }

  /** Notes that the holder publishes the type, or returns why it cannot. Reserved types are few, and always have room. */
  use(type: string, holder: Principal | undefined): string | undefined {
    const holding = this.held.get(type)
    if (!holding) return isReservedType(type) ? undefined : this.add(type, holder)
    if (holding.grant === holder?.id || holding.isShared) return undefined
    holding.isShared = true
    this.unsaved.add(type)
  }

  /** Takes all, or throws. */
  reserve(types: readonly string[], holder: Principal | undefined): void {
    const fresh = types.filter((type) => !this.has(type))
    for (const type of types) {
      const refusal = this.use(type, holder)
      if (refusal === undefined) continue
      this.giveBack(fresh)
      throw new CovercastError('limit', refusal)
    }
    this.save()
  }

  /** Ends a reservation. A type that has had events still counts, as readers are owed them or a gap. */
  giveBack(types: readonly string[]): void {
    for (const type of types) if (this.has(type) && !this.log.types.has(type)) this.remove(this.held.get(type)!)
    this.save()
  }

  /** Whether any other grant has published the type here. */
  isUsedBeside(grant: string, type: string): boolean {
    const holding = this.held.get(type)
    return holding !== undefined && (holding.grant !== grant || holding.isShared === true)
  }
}

/** The topics that have retained messages here. */
export class HeldTopics extends HeldNames {
  protected readonly prefix = 'held/topic/'
  protected readonly shares = new Shares(RETAINED_LIMIT_BYTES, '128 MiB of topics with retained messages at one broker')
  protected readonly costOf = retainedCostOf
  private readonly cleared = new Set<Holding>()

  /** Notes that the topic's message is set or cleared, or returns why it cannot be. */
  use(topic: string, holder: Principal | undefined, clears: boolean): string | undefined {
    const refusal = this.held.has(topic) ? undefined : this.add(topic, holder)
    const holding = this.held.get(topic)
    if (!holding) return refusal
    if (!clears && holding.clearedAt === undefined) return undefined
    holding.clearedAt = clears ? this.log.now() : undefined
    if (clears) this.cleared.add(holding)
    else this.cleared.delete(holding)
    this.unsaved.add(topic)
  }

  /** A topic that is cleared counts for as long as the log keeps the delete. */
  expire(now: number): void {
    for (const holding of this.cleared) {
      if (holding.clearedAt! > now - KEEP_DELETES_MS) continue
      this.cleared.delete(holding)
      this.remove(holding)
    }
  }

  protected override enter(holding: Holding): void {
    super.enter(holding)
    if (holding.clearedAt !== undefined) this.cleared.add(holding)
  }
}

import { setTimeout as sleep } from 'node:timers/promises'
import type pg from 'pg'
import { typeFault } from '../../../broker-node/publishing/checks.js'
import type { CaptureSpec } from '../../../protocol/connectors.js'
import { CovercastError, messageOf } from '../../../protocol/errors.js'
import { isReservedType } from '../../../protocol/names.js'
import type { Primary } from '../../../storage/postgres/connect.js'
import { databaseOf, withoutPassword } from '../../../storage/postgres/url.js'
import { Connector, type ConnectorRecord } from '../connector.js'
import { nameParts } from '../table-name.js'
import { CaptureRun } from './capture-run.js'
import { describeTables, NoIdentityError } from './catalog.js'
import { type FormerDatabase, identityOf, vacate } from './former-database.js'
import { replicating } from './session.js'
import { Slot } from './slot.js'

const UNTIL_MENDED = new Set(['bad_table', 'database_refused'])
const FORMER_LIMIT = 8
const FORMER_RETRY_MS = 30_000
const FORMER_PATIENCE_MS = 7 * 24 * 3600 * 1000

interface CaptureRecord extends ConnectorRecord<CaptureSpec> {
  former?: FormerDatabase[]
}

/** Publishes the rows of some tables, and then each change to them. */
export class Capture extends Connector<CaptureSpec> {
  declare readonly record: CaptureRecord
  published = 0
  lagBytes: number | undefined
  private readonly warnedOf = new Set<FormerDatabase>()

  /** Each table's, in order. */
  get types(): string[] {
    const { type, tables } = this.record.spec
    return tables.map(
      (table) =>
        type ??
        nameParts(table)
          .join('.')
          .replace(/^public\./, ''),
    )
  }

  get leftovers(): string {
    return `The replication slot ${this.record.spec.publication ? '' : 'and publication '}${this.slotName}`
  }

  async settle(): Promise<void> {
    for (const type of this.types) {
      const fault = isReservedType(type) ? 'types that start with "$" are reserved for brokers' : typeFault(type)
      if (fault) throw new CovercastError('bad_type', `Rows cannot be of type "${type}": ${fault}. Give --type.`)
    }
  }

  async check({ client, config }: Primary): Promise<void> {
    const slot = this.slotOn(client)
    await slot.checkServer(() => replicating(config, async () => {}))
    await slot.checkPublication(await describeTables(client, this.record.spec.tables))
  }

  async dismantle(client: pg.Client): Promise<void> {
    await this.slotOn(client).dropAll()
    await this.vacateFormer()
  }

  override movedFrom(url: string): void {
    const { former = [], spec } = this.record
    if ([undefined, databaseOf(spec.url)].includes(databaseOf(url))) return
    this.record.former = [...former, { url, tryUntil: this.node.clock.now() + FORMER_PATIENCE_MS }].slice(-FORMER_LIMIT)
  }

  /** A broker in memory will not come back for its slot, which would hold back the database's log for ever. */
  override async close(): Promise<void> {
    await this.stop()
    if (this.node.store.durable) return
    await this.connected(({ client }) => this.dismantle(client)).catch((error) =>
      this.node.system.warn(`${this.leftovers} could not be removed from the database: ${messageOf(error)}`),
    )
  }

  protected async attempt(database: Primary, _turn: number, signal: AbortSignal): Promise<void> {
    const slot = this.slotOn(database.client)
    try {
      await slot.checkServer(() => replicating(database.config, async () => {}, signal))
      await new CaptureRun(this, database, slot, signal).run()
    } catch (error) {
      // The table has lost its key, and the database would refuse its owner's updates for as long as it is published.
      if (error instanceof NoIdentityError) await slot.dropAll()
      // Until someone mends the table or the server's settings, the slot would fill the database's disk.
      else if (error instanceof CovercastError && UNTIL_MENDED.has(error.code)) await slot.dropIfHoarding()
      throw error
    }
  }

  protected override async standBy(signal: AbortSignal): Promise<void> {
    await this.takeTurn()
    await this.connected(({ client }) => this.slotOn(client).dropIfHoarding(), signal)
  }

  protected override async tidy(signal: AbortSignal): Promise<void> {
    while (this.record.former?.length && !signal.aborted) {
      // A store that fails is told of by the attempts.
      await this.takeTurn()
        .then(() => this.vacateFormer())
        .then(() => this.save())
        .catch(() => {})
      await sleep(FORMER_RETRY_MS, undefined, { signal }).catch(() => {})
    }
  }

  private async vacateFormer(): Promise<void> {
    const { former = [] } = this.record
    const done = await Promise.all(former.map((each) => this.vacate(each)))
    this.record.former = former.filter((_, at) => !done[at])
  }

  /** Whether there is no more to be done about it. */
  private async vacate(former: FormerDatabase): Promise<boolean> {
    try {
      return await vacate(former.url, {
        presentIdentity: () => this.connected(({ client }) => identityOf(client)).catch(() => undefined),
        slotOn: (client) => this.slotOn(client),
      })
    } catch (error) {
      const left = `${this.leftovers} could not be removed from ${withoutPassword(former.url)}`
      if (!this.warnedOf.has(former)) this.warn('moved', `has moved. ${left}: ${messageOf(error)}`)
      this.warnedOf.add(former)
      const isRefused = error instanceof CovercastError && error.code === 'database_refused'
      return isRefused || this.node.clock.now() > former.tryUntil
    }
  }

  protected details(): object {
    const { types, published, lagBytes, slotName: slot } = this
    return { tables: this.record.spec.tables, types, slot, published, lagBytes }
  }

  private get slotName(): string {
    const name = this.record.spec.name.toLowerCase().replace(/[^a-z\d]+/g, '_')
    return `covercast_${name.slice(0, 40)}_${this.record.id}`
  }

  private slotOn(client: pg.Client): Slot {
    return new Slot(client, this.slotName, this.record.spec.publication)
  }
}

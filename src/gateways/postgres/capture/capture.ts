import type pg from 'pg'
import { typeFault } from '../../../broker-node/publishing/checks.js'
import type { CaptureSpec } from '../../../protocol/connectors.js'
import { CovercastError, messageOf } from '../../../protocol/errors.js'
import { isReservedType } from '../../../protocol/names.js'
import type { Primary } from '../../../storage/postgres/connect.js'
import { Connector } from '../connector.js'
import { nameParts } from '../table-name.js'
import { CaptureRun } from './capture-run.js'
import { describeTables, NoIdentityError } from './catalog.js'
import { replicating } from './session.js'
import { Slot } from './slot.js'

const UNTIL_MENDED = new Set(['bad_table', 'database_refused'])

/** Publishes the rows of some tables, and then each change to them. */
export class Capture extends Connector<CaptureSpec> {
  published = 0
  lagBytes: number | undefined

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

  dismantle(client: pg.Client): Promise<void> {
    return this.slotOn(client).dropAll()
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

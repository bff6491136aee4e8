import { hash, randomBytes } from 'node:crypto'
import { isDeepStrictEqual } from 'node:util'
import * as z from 'zod'
import type { BrokerNode } from '../../broker-node/broker-node.js'
import { Block } from '../../protocol/block.js'
import { answering, call } from '../../protocol/circuits.js'
import { within } from '../../protocol/clock.js'
import {
  type ConnectorInfo,
  type ConnectorKind,
  claimedConnector,
  connectorClaim,
  removalSchema,
} from '../../protocol/connectors.js'
import { CovercastError, messageOf } from '../../protocol/errors.js'
import type { Askers } from '../../protocol/principal.js'
import { Turns } from '../../protocol/turns.js'
import type { Change } from '../../storage/store.js'
import { scanJson } from '../../storage/stored-json.js'
import { type Connector, type ConnectorRecord, type ConnectorSpec, recordPrefix } from './connector.js'

const CONNECTOR_LIMIT = 200
const START_WAIT_MS = 5000
const REMOVALS_PER_COMMIT = 10_000

export interface Kind<Spec extends ConnectorSpec> {
  name: ConnectorKind
  specSchema: z.ZodType<Spec>
  infoSchema: z.ZodType<ConnectorInfo>
  /** The database's libraries are loaded only by a broker that has a connector. */
  make(node: BrokerNode, record: ConnectorRecord<Spec>): Promise<Connector<Spec>>
}

/** The captures, or the sinks, that this broker keeps. Its services have no guard, and so are for administrators. */
export class Connectors<Spec extends ConnectorSpec> {
  private readonly byName = new Map<string, Connector<Spec>>()
  private readonly prefix: string
  private readonly turns = new Turns()
  private stopping = false

  static async open<Spec extends ConnectorSpec>(node: BrokerNode, kind: Kind<Spec>): Promise<Connectors<Spec>> {
    const connectors = new Connectors(node, kind)
    await connectors.inTurn(() => connectors.resume())
    return connectors
  }

  private constructor(
    private readonly node: BrokerNode,
    private readonly kind: Kind<Spec>,
  ) {
    this.prefix = recordPrefix(kind.name)
    const offer = <Args>(verb: string, schema: z.ZodType<Args>, answer: (args: Args, by: Askers) => Promise<unknown>) =>
      node.router.services.offer(
        `${kind.name}s.${verb}`,
        answering(schema, async (args, askers) => ({ value: await answer(args, askers) })),
      )
    offer('add', kind.specSchema, (spec, askers) => this.add(spec, askers))
    offer('remove', removalSchema, ({ name, force }) => this.inTurn(() => this.remove(name, force)))
    offer('here', z.unknown(), () => Promise.all([...this.byName.values()].map((each) => each.info())))
    offer('list', z.unknown(), () => this.list())
    node.router.claims.onConflict.add((claim, holder) => this.yieldTo(holder, claimedConnector(kind.name, claim)))
  }

  /** Adds those of a broker's settings. No database is asked, so that the broker starts while one is away. */
  async declare(specs: readonly Spec[]): Promise<void> {
    for (const spec of specs) {
      await this.inTurn(() => this.put(spec, [], false)).catch((error) => {
        // Were the broker not to start, the one that is in the way could not be removed.
        if (!(error instanceof CovercastError && error.code === 'conflict')) throw error
        this.node.system.warn(`The settings' ${this.claimOf(spec.name)} is not applied. ${error.message}`)
      })
    }
  }

  async stop(): Promise<void> {
    this.stopping = true
    await this.turns.settled()
    await Promise.all([...this.byName.values()].map((connector) => connector.close()))
  }

  private claimOf(name: string): string {
    return connectorClaim(this.kind.name, name)
  }

  private inTurn<Result>(change: () => Promise<Result>): Promise<Result> {
    if (this.stopping) return Promise.reject(new CovercastError('closed', 'The broker is stopping.'))
    return this.turns.take(change)
  }

  private async resume(): Promise<void> {
    for await (const [name, record] of scanJson<ConnectorRecord<Spec>>(this.node.store, this.prefix)) {
      this.node.router.claims.hold(this.claimOf(name), record.claimedAt)
      this.run(await this.kind.make(this.node, record))
    }
  }

  private run(connector: Connector<Spec>): void {
    this.byName.set(connector.record.spec.name, connector)
    connector.start()
  }

  private async add(spec: Spec, owners: Askers): Promise<void> {
    await this.node.joined
    const { started } = await this.inTurn(() => this.put(spec, owners, true))
    await within(this.node.clock, START_WAIT_MS, started.promise)
  }

  private async put(spec: Spec, owners: Askers, checks: boolean): Promise<Connector<Spec>> {
    const { node, kind } = this
    const known = this.byName.get(spec.name)
    const isAs = (other: Spec): boolean => isDeepStrictEqual(known?.record.spec, other)
    spec = JSON.parse(JSON.stringify(spec))
    if (known && !isAs({ ...spec, url: known.record.spec.url })) throw this.conflict(spec.name, 'with other options')
    if (known && isAs(spec) && isDeepStrictEqual(known.record.owners, owners)) return known
    if (!known && this.byName.size >= CONNECTOR_LIMIT)
      throw new CovercastError('limit', `This broker has reached its limit of ${CONNECTOR_LIMIT} ${kind.name}s.`)
    const record = { id: this.idFor(spec), claimedAt: 0, ...known?.record, spec, owners }
    const connector = await kind.make(node, record)
    if (known) connector.movedFrom(known.record.spec.url)
    else await connector.settle()
    if (checks) await connector.connected((database) => connector.check(database)).catch(asRefusal)
    const claim = this.claimOf(spec.name)
    const holder = await node.router.claims.acquire(claim)
    if (holder !== node.name) throw this.conflict(spec.name, `at the broker "${holder}"`)
    record.claimedAt = node.router.claims.madeAt(claim)!
    // Stopped first, lest it store its own record over the new one.
    await known?.stop()
    try {
      node.publishing.types.reserve(connector.types, owners.at(-1))
      await connector.save()
    } catch (error) {
      if (known) known.start()
      else await this.release(connector)
      throw error
    }
    this.run(connector)
    return connector
  }

  /** A broker in memory forgets its ids, so it makes the same again, and finds what it left in the database. */
  private idFor({ url, ...spec }: Spec): string {
    const { store, name } = this.node
    return store.durable ? randomBytes(6).toString('hex') : hash('sha256', JSON.stringify([name, spec])).slice(0, 12)
  }

  private conflict(name: string, how: string): CovercastError {
    const message = `There is a ${this.claimOf(name)} already, ${how}. Use another name, or remove it first.`
    return new CovercastError('conflict', message)
  }

  private async remove(name: string, force: boolean): Promise<void> {
    const connector = this.byName.get(name)
    if (!connector) throw new CovercastError('not_found', `There is no ${this.claimOf(name)}.`)
    await connector.stop()
    try {
      await connector.connected(({ client }) => connector.dismantle(client))
    } catch (error) {
      const left = `${connector.leftovers} could not be removed from the database: ${messageOf(error)}`
      if (!force) {
        connector.start()
        throw new CovercastError('database_refused', `${left}\nTry again, or use --force and remove that by hand.`)
      }
      connector.warn('removed', `is removed. ${left}`)
    }
    await this.forget(connector)
    await this.release(connector)
  }

  private release({ types, record }: Connector<Spec>): Promise<void> {
    this.node.publishing.types.giveBack(types)
    return this.node.router.claims.release(this.claimOf(record.spec.name))
  }

  /** The record goes last, so that no crash leaves state which nothing owns. */
  private async forget({ prefix, record }: Connector<Spec>): Promise<void> {
    const { store, log } = this.node
    const removals: Change[] = []
    for await (const [key] of store.scan(prefix)) {
      if (removals.push([key, undefined]) >= REMOVALS_PER_COMMIT) await log.append(Block.empty, removals.splice(0))
    }
    await log.append(Block.empty, [...removals, [this.prefix + record.spec.name, undefined]])
    this.byName.delete(record.spec.name)
  }

  private async list(): Promise<ConnectorInfo[]> {
    const { claims, services } = this.node.router
    const { name: kind, infoSchema } = this.kind
    const lists = (await claims.survey()).map(async ({ name: host, claims: held }): Promise<ConnectorInfo[]> => {
      const names = held.flatMap((claim) => claimedConnector(kind, claim) ?? [])
      if (names.length === 0) return []
      return call(services.open, { service: `${kind}s.here`, to: host }, z.array(infoSchema)).then(
        ({ value }) => value,
        () => names.map((name) => ({ name, host, state: 'unreachable' })),
      )
    })
    return (await Promise.all(lists)).flat().sort((a, b) => a.name.localeCompare(b.name))
  }

  private yieldTo(holder: string, name: string | undefined): void {
    if (name !== undefined && !this.stopping) void this.turns.take(async () => this.byName.get(name)?.yieldTo(holder))
  }
}

function asRefusal(error: unknown): never {
  if (error instanceof CovercastError) throw error
  throw new CovercastError('database_refused', `The database says: ${messageOf(error)}`, { cause: error })
}

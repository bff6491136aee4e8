import { setTimeout as sleep } from 'node:timers/promises'
import type { Client } from 'pg'
import type { BrokerNode } from '../../broker-node/broker-node.js'
import { Block } from '../../protocol/block.js'
import type { ConnectorInfo, ConnectorKind } from '../../protocol/connectors.js'
import { deferred } from '../../protocol/deferred.js'
import { CovercastError, messageOf } from '../../protocol/errors.js'
import type { Askers } from '../../protocol/principal.js'
import { connectToPrimary, disconnect, type Primary } from '../../storage/postgres/connect.js'
import { withoutPassword } from '../../storage/postgres/url.js'
import { jsonChange } from '../../storage/stored-json.js'
import { Job } from '../job.js'

const FIRST_RETRY_MS = 100
const LONGEST_RETRY_MS = 5000

export interface ConnectorSpec {
  name: string
  url: string
}

export interface ConnectorRecord<Spec extends ConnectorSpec = ConnectorSpec> {
  spec: Spec
  /** Tells it from an earlier one of its name, and from another network's, in the database. */
  id: string
  owners: Askers
  claimedAt: number
}

export const recordPrefix = (kind: ConnectorKind): string => `${kind}s/`

/** A capture or a sink. Each attempt starts from what is stored, so every fault takes the path of a restart. */
export abstract class Connector<Spec extends ConnectorSpec = ConnectorSpec> {
  readonly job: Job
  /** Resolves once it knows where it starts from. */
  readonly started = deferred()
  /** All that it stores, but for its record, is under this. */
  readonly prefix: string
  state: ConnectorInfo['state'] = 'starting'
  /** The broker that has the better right to its name. */
  private yieldsTo: string | undefined
  private warning: string | undefined
  private ending = new AbortController()
  private running: Promise<unknown> | undefined

  constructor(
    readonly node: BrokerNode,
    private readonly kind: ConnectorKind,
    readonly record: ConnectorRecord<Spec>,
  ) {
    this.job = new Job(node, kind, { ...record.spec, owners: record.owners })
    this.prefix = `connector/${record.id}/`
  }

  /** The types that it publishes. */
  abstract get types(): string[]
  /** Throws if it could not work whatever the database. Called once, as it is added. */
  abstract settle(): Promise<void>
  /** Throws, with the way out, if the database will not do. */
  abstract check(database: Primary): Promise<void>
  /** What it keeps in the database, in words. */
  abstract get leftovers(): string
  /** Removes that. */
  abstract dismantle(client: Client): Promise<void>
  /** Works until it fails, or `signal` ends it. `turn` is greater than that of any attempt before, at any broker. */
  protected abstract attempt(database: Primary, turn: number, signal: AbortSignal): Promise<void>
  protected abstract details(): object | Promise<object>

  /** It takes the place of one that had this URL. */
  movedFrom(_url: string): void {}

  /** Called every few seconds while it may not work, for what that would otherwise cost the database. */
  protected async standBy(_signal: AbortSignal): Promise<void> {}

  /** What it does beside its attempts, for as long as it runs. */
  protected async tidy(_signal: AbortSignal): Promise<void> {}

  async info(): Promise<ConnectorInfo> {
    const { name, url } = this.record.spec
    const { error } = this.job
    const state = error === undefined ? this.state : 'failing'
    const shared = { name, host: this.node.name, state, url: withoutPassword(url), error, warning: this.warning }
    return { ...shared, ...(await this.details()) }
  }

  async save(): Promise<void> {
    await this.node.log.append(Block.empty, [jsonChange(recordPrefix(this.kind) + this.record.spec.name, this.record)])
  }

  start(): void {
    this.ending = new AbortController()
    this.running = Promise.all([this.run(this.ending.signal), this.tidy(this.ending.signal)])
  }

  /** Both sides of a partition made one of this name. Two would publish, or write, everything twice. */
  async yieldTo(holder: string): Promise<void> {
    if (this.yieldsTo === holder) return
    this.yieldsTo = holder
    await this.stop()
    this.start()
  }

  async stop(): Promise<void> {
    this.ending.abort()
    await this.running
  }

  /** The broker is stopping. */
  close(): Promise<void> {
    return this.stop()
  }

  warn(state: string, what: string): void {
    this.warning = `${new Date(this.node.clock.now()).toISOString()}: it ${what}`
    this.job.report(state, what)
  }

  /** Runs `work` on a connection that ends with it, or with `signal`. */
  async connected<Result>(work: (database: Primary) => Promise<Result>, signal?: AbortSignal): Promise<Result> {
    const database = await connectToPrimary(this.record.spec.url, { application: `covercast ${this.kind}` })
    const end = (): void => disconnect(database.client)
    signal?.addEventListener('abort', end)
    try {
      signal?.throwIfAborted()
      return await work(database)
    } finally {
      signal?.removeEventListener('abort', end)
      end()
    }
  }

  private async run(signal: AbortSignal): Promise<void> {
    let waitMs = FIRST_RETRY_MS
    while (!signal.aborted) {
      let mayWork = false
      try {
        this.checkMayWork()
        mayWork = true
        await this.connected(async (database) => this.attempt(database, await this.takeTurn(), signal), signal)
      } catch (error) {
        if (signal.aborted) return
        waitMs = this.job.error === undefined ? FIRST_RETRY_MS : Math.min(2 * waitMs, LONGEST_RETRY_MS)
        this.job.failing(messageOf(error))
      }
      // Its error stays the reason why it may not work.
      if (!mayWork) await this.standBy(signal).catch(() => {})
      await sleep(waitMs, undefined, { signal }).catch(() => {})
    }
  }

  private checkMayWork(): void {
    this.job.checkOwners()
    if (this.yieldsTo === undefined) return
    throw new CovercastError(
      'conflict',
      `it is stopped, since the broker "${this.yieldsTo}" had one of that name first`,
    )
  }

  /** A broker whose log a standby has taken over cannot commit, and so never gets to disturb its successor. */
  protected async takeTurn(): Promise<number> {
    const turn = this.node.log.now()
    await this.node.log.append(Block.empty, [jsonChange(`${this.prefix}turn`, turn)])
    return turn
  }
}

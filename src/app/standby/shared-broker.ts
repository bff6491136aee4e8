import { setTimeout as sleep } from 'node:timers/promises'
import type { BrokerNode } from '../../broker-node/broker-node.js'
import { deferred } from '../../protocol/deferred.js'
import { messageOf } from '../../protocol/errors.js'
import { LEASE_MS, PostgresLease } from '../../storage/postgres/lease.js'
import { PostgresStore } from '../../storage/postgres/postgres-store.js'
import type { Holder } from '../../storage/postgres/shared-log.js'
import { parseAddress } from '../../transport/address.js'
import { startNode } from '../assembly.js'
import { readQueryFiles } from '../query-files.js'
import { readTls } from '../settings/exposure.js'
import { restartNeededFor } from '../settings/reloading.js'
import { type BrokerOptions, checkedSettings, type Settings } from '../settings/settings.js'
import { type Broker, runBroker } from '../start-broker.js'
import { LeasedTransport } from './leased-transport.js'
import { openPost, type Post } from './post.js'
import { type StandbyHttp, serveStandbyHttp } from './standby-http.js'
import { REPLICATION_NEWS, reportStore } from './store-news.js'

const POLL_MS = 200
/** A stop waits this long for the database to take its last commits. */
const STOP_LIMIT_MS = 10_000

/** A broker whose log is in PostgreSQL. It is active while it has the log's lease, and otherwise stands by. */
export class SharedBroker implements Broker {
  private settings: Settings
  private readonly post: Post
  /** Ports that the system chose, which are kept from one role to the next. */
  private readonly pinned: Pick<Settings, 'http' | 'mqtt'> = {}
  private active: Broker | undefined
  private http: StandbyHttp | undefined
  private lease: PostgresLease | undefined
  private endTurn: (() => void) | undefined
  private takingOver: Promise<Broker> | undefined
  private lastNews = ''
  private readonly roleKnown = deferred()
  private hasStarted = false
  private readonly stopping = new AbortController()
  private readonly stopped: Promise<void>

  /** Resolves once the broker is active, or has seen that another is. */
  static async start(settings: Settings): Promise<Broker> {
    await Promise.all([readQueryFiles(settings.queries), readTls(settings.tls)])
    const broker = new SharedBroker(settings, await openPost(settings))
    await Promise.race([broker.roleKnown.promise, broker.stopped])
    broker.hasStarted = true
    return broker
  }

  private constructor(settings: Settings, post: Post) {
    this.settings = settings
    this.post = post
    this.stopped = this.run().finally(() => this.leave())
  }

  get name(): string {
    return this.post.log.name
  }

  get address(): string {
    return this.post.doorway.address
  }

  get isStandby(): boolean {
    return !this.active
  }

  get httpAddress(): string | undefined {
    return this.active?.httpAddress ?? this.http?.address
  }

  get httpUrl(): string | undefined {
    return this.active?.httpUrl ?? this.http?.url
  }

  get mqttAddress(): string | undefined {
    return this.active?.mqttAddress
  }

  /** What is reloaded lasts from one role to the next. */
  async reload(options: BrokerOptions | Promise<BrokerOptions>): Promise<string[]> {
    const pinning = Promise.resolve(options).then((next) => ({ ...next, ...this.pinned }))
    await Promise.allSettled([pinning, this.takingOver])
    const waiting = await (this.active?.reload(pinning) ?? this.reloadStandby(pinning))
    const kept = waiting.map((key) => [key, this.settings[key as keyof Settings]])
    this.settings = { ...checkedSettings(await options), ...Object.fromEntries(kept) }
    return waiting
  }

  stop(): Promise<void> {
    this.stopping.abort()
    this.endTurn?.()
    const timer = setTimeout(() => this.lease?.end('The database has kept its stop waiting.'), STOP_LIMIT_MS)
    return this.stopped.finally(() => clearTimeout(timer))
  }

  private async run(): Promise<void> {
    const { signal } = this.stopping
    while (!signal.aborted) {
      try {
        await this.serveHttp()
        const lease = await this.standBy()
        if (lease) await this.serve(lease).finally(() => lease.release())
      } catch (error) {
        if (!this.hasStarted) throw error
        this.tell('warn', `The broker "${this.name}" could not take over`, `. ${messageOf(error)}`)
        this.post.doorway.expect(false)
        // Another standby may do better.
        await sleep(LEASE_MS, undefined, { signal }).catch(() => {})
      }
    }
  }

  /** Resolves with the lease, or with nothing when the broker is stopped. */
  private async standBy(): Promise<PostgresLease | undefined> {
    const { log, doorway, advertised } = this.post
    const { signal } = this.stopping
    let first: Holder | undefined
    while (!signal.aborted) {
      try {
        const found = await log.contend(advertised)
        doorway.expect(found instanceof PostgresLease || found.isOverdue)
        if (found instanceof PostgresLease) return found
        first ??= found
        // Until it renews, the holder may be this broker's own last process, which has crashed.
        if (found.renewed !== first.renewed) this.roleKnown.resolve()
        this.tell('info', `The broker "${this.name}" is standing by`, ` for the one at ${found.address}`)
      } catch (error) {
        if (!this.hasStarted) throw error
        doorway.expect(false)
        this.tell('warn', `The broker "${this.name}" is waiting for its database`, `. ${messageOf(error)}`)
      }
      await sleep(POLL_MS, undefined, { signal }).catch(() => {})
    }
  }

  /** Is the broker until the lease ends, or it is stopped. */
  private async serve(lease: PostgresLease): Promise<void> {
    const over = deferred()
    this.lease = lease
    this.endTurn = over.resolve
    const taking = `The broker "${this.name}" is taking its log`
    if (lease.status.replication === 'waiting') this.tell('warn', `${taking}. ${REPLICATION_NEWS.waiting}`)
    else this.tell('info', taking)
    lease.on('ended', (reason) => {
      if (this.active) this.tell('warn', `The broker "${this.name}" has given up its log`, `. ${reason}`)
      over.resolve()
    })
    const settings = { ...this.settings, ...this.pinned }
    this.takingOver = runBroker(
      settings,
      () => this.assemble(lease, settings),
      () => this.stopHttp(),
    )
    const broker = await this.takingOver
    this.active = broker
    if (broker.mqttAddress && parseAddress(settings.mqtt!).port === 0) this.pinned.mqtt = broker.mqttAddress
    this.roleKnown.resolve()
    if (!this.stopping.signal.aborted && !lease.ending) await over.promise
    this.active = this.takingOver = undefined
    if (!lease.ending) this.tell('info', `The broker "${this.name}" is stopping`)
    await broker.stop()
  }

  private async assemble(lease: PostgresLease, settings: Settings): Promise<BrokerNode> {
    const { doorway, advertised } = this.post
    const transport = new LeasedTransport(doorway, lease)
    const store = await PostgresStore.open(lease)
    const node = await startNode({ ...this.post, settings, name: this.name, store, transport })
    reportStore(node.system, lease, advertised)
    return node
  }

  private async serveHttp(): Promise<void> {
    const settings = { ...this.settings, ...this.pinned }
    if (this.http || settings.http === false) return
    const { doorway, logger } = this.post
    this.http = await serveStandbyHttp(
      settings,
      () => doorway.excuse,
      (message) => logger?.warn({}, message),
    )
    if (parseAddress(settings.http ?? settings.listen).port === 0) this.pinned.http = this.http.address
  }

  private async stopHttp(): Promise<void> {
    await this.http?.stop()
    this.http = undefined
  }

  private async reloadStandby(options: Promise<BrokerOptions>): Promise<string[]> {
    try {
      const next = checkedSettings(await options)
      const [tls] = await Promise.all([readTls(next.tls), readQueryFiles(next.queries)])
      const taken = new Set<keyof Settings>(['queries', 'captures', 'sinks'])
      const isLeaf = (this.post.joined?.linked(this.settings) ?? this.settings).hub.length > 0
      const keepsRole = isLeaf ? next.peers.length === 0 && (next.hub.length > 0 || this.post.joined) : !next.hub.length
      if (keepsRole) taken.add('peers').add('hub')
      if (tls && this.settings.tls) {
        this.http?.renew(tls)
        taken.add('tls')
      }
      return restartNeededFor({ ...this.settings, ...this.pinned }, next, taken)
    } catch (error) {
      this.post.logger?.warn({}, `The settings were not reloaded. ${messageOf(error)}`)
      throw error
    }
  }

  /** Logs a change of state, which callers are told too. Strangers to a network are not told the `detail`. */
  private tell(level: 'info' | 'warn', state: string, detail = ''): void {
    const { doorway, logger, joined } = this.post
    const sentence = (text: string): string => text.replace(/\.?$/, '.')
    doorway.excuse = sentence(joined ? state : state + detail)
    if (state + detail !== this.lastNews) logger?.[level]({}, sentence(state + detail))
    this.lastNews = state + detail
  }

  private async leave(): Promise<void> {
    const { log, doorway, advertised } = this.post
    await log.withdraw(advertised)
    log.close()
    await Promise.all([doorway.stop(), this.stopHttp()])
  }
}

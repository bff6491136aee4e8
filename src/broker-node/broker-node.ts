import * as z from 'zod'
import type { Functions } from '../cep/functions.js'
import { Client } from '../client/client.js'
import { answering, failureOf } from '../protocol/circuits.js'
import { type Clock, every, giveWay, within } from '../protocol/clock.js'
import type { Connection, ConnectionHandlers, Transport } from '../protocol/connection.js'
import { deferred } from '../protocol/deferred.js'
import { CovercastError, messageOf } from '../protocol/errors.js'
import { type Hello, Line } from '../protocol/line.js'
import type { Principal } from '../protocol/principal.js'
import type { Status } from '../protocol/status.js'
import { Router, TICK_MS } from '../routing/router.js'
import { Log } from '../storage/log.js'
import type { RetentionOptions } from '../storage/retention.js'
import type { Store } from '../storage/store.js'
import { localTransport } from '../transport/local.js'
import type { Gatekeeper } from './admission/gatekeeper.js'
import { offerBackups } from './backups.js'
import { BrokerLinks } from './broker-links.js'
import { drainReaders } from './draining.js'
import { Durables } from './durables/durables.js'
import { offerAges } from './inspection/arrears.js'
import { offerFieldCheck } from './inspection/field-check.js'
import { offerFieldSurvey } from './inspection/field-survey.js'
import { offerInspection } from './inspection/services.js'
import { offerSnapshots } from './latest/snapshots.js'
import { offerThinnedSubscriptions } from './latest/thinned-subscribers.js'
import { offerListening } from './publishing/listener-check.js'
import { Publishing } from './publishing/publishing.js'
import type { Heap } from './queries/heap-guard.js'
import { QueryHost } from './queries/host.js'
import { watchReplacedLogs } from './replaced-logs.js'
import { type ClientRights, connectUnder, reportRefusal } from './rights/client-rights.js'
import { Session } from './sessions/session.js'
import { type Logger, SystemEvents } from './system-events.js'
import { offerTracing } from './tracing/trace.js'

const CLIENT_SILENCE_MS = 60_000
/** A heartbeat a second to each of thousands would take most of a core, so later clients get fewer, down to a tenth. */
const CLIENTS_PER_BEAT = 250
const SLOWEST_BEAT = 10
const JOIN_WAIT_MS = 2000
const SURVEY_WAIT_MS = 1000

export interface BrokerNodeOptions {
  name: string
  store: Store
  transport: Transport
  clock: Clock
  random: () => number
  listen: string
  peers?: readonly string[]
  hubs?: readonly string[]
  /** The addresses in its invitation, which stand in when a reload lists no peer or hub. */
  invitedTo?: readonly string[]
  retention?: RetentionOptions
  linkTimeoutMs?: number
  heapBytes?: number
  heap?: Heap
  logger?: Logger
  functions?: Functions
  gatekeeper?: Gatekeeper
  /** It gives its queries to other brokers, and takes none. */
  isLeaving?: boolean
}

/** A part of the broker that has work of its own to end. */
export interface BrokerPart {
  stop(): void | Promise<void>
}

/** A broker, given its clock, store and transport. It stops them when it stops. */
export class BrokerNode {
  readonly name: string
  readonly store: Store
  readonly clock: Clock
  readonly log: Log
  readonly publishing: Publishing
  readonly system: SystemEvents
  readonly router: Router
  readonly gatekeeper: Gatekeeper | undefined
  readonly byGrant = new Map<string, ClientRights>()
  readonly sessions = new Set<Session>()
  private readonly joining = deferred()
  /** Resolves once the broker has heard from the network, or given up waiting. Names are claimed only after that. */
  readonly joined: Promise<void> = this.joining.promise
  address = ''
  private readonly random: () => number
  readonly transport: Transport
  readonly links: BrokerLinks
  private readonly parts: BrokerPart[] = []
  private readonly holders = new WeakMap<Client, Principal | undefined>()
  private stopping: Promise<void> | undefined

  static async start(options: BrokerNodeOptions): Promise<BrokerNode> {
    const { store, clock, logger } = options
    const log = await Log.open({ ...options, onError: (error) => logger?.warn({}, messageOf(error)) })
    const node = new BrokerNode(options, log, await Publishing.open({ log, store, clock }))
    try {
      await node.open(options)
    } catch (error) {
      await node.stop()
      throw error
    }
    return node
  }

  private constructor(options: BrokerNodeOptions, log: Log, publishing: Publishing) {
    const { name, clock, random, peers = [], hubs = [] } = options
    this.name = name
    this.store = options.store
    this.clock = clock
    this.random = random
    this.transport = options.transport
    this.log = log
    this.gatekeeper = options.gatekeeper
    this.publishing = publishing
    this.system = new SystemEvents(name, log, options.logger)
    publishing.meters = this.system.meters
    publishing.overLimit = (holder, reason) => reportRefusal(this, holder, 'limit', reason)
    this.router = new Router({
      name,
      log,
      clock,
      random,
      heapBytes: options.heapBytes,
      fault: (from, error) => this.system.warn(`A message from "${from}" was refused: ${messageOf(error)}`),
    })
    this.links = new BrokerLinks({ ...options, router: this.router, system: this.system, rights: this, peers, hubs })
  }

  /** As far as this broker knows by itself: a leaf knows only the brokers that it takes events from. */
  status(): Status {
    const { directory, subscribers, interest } = this.router
    const known = [...directory.routes.values()]
    return {
      name: this.name,
      ...byReach(known),
      subscriptions: subscribers.count,
      announced: interest.announcedCount,
      position: this.log.head,
      links: this.links.status(),
      ...(this.store.lease && { store: this.store.lease.status }),
    }
  }

  /** A client in this process. Gateways use one for each caller, and so have no routing, storage or rights of their own. */
  connectLocal({ token }: { token?: string } = {}): Promise<Client> {
    return this.clientOf(undefined, token)
  }

  /** The same with the broker's own rights, for work that it does on no caller's behalf. */
  connectAsSelf(): Promise<Client> {
    return this.clientOf(this.gatekeeper?.self)
  }

  /** Whom a client in this process was admitted as, so that a gateway can hold it to its share of what it keeps. */
  holderOf(client: Client): Principal | undefined {
    return this.holders.get(client)
  }

  /** Stores and acknowledges what it has taken in, lets readers catch up, and then closes every connection. */
  stop(): Promise<void> {
    this.stopping ??= this.close()
    return this.stopping
  }

  private async open({ listen, hubs = [], isLeaving, functions, heap }: BrokerNodeOptions): Promise<void> {
    const { clock, router } = this
    await watchReplacedLogs(this)
    this.parts.push(
      { stop: every(clock, TICK_MS, () => router.tick()) },
      { stop: every(clock, 1000, () => this.tick()) },
    )
    router.services.offer(
      'status',
      answering(z.unknown(), async () => ({ value: await this.networkStatus() })),
    )
    router.services.offer(
      'forget',
      answering(z.object({ name: z.string() }), ({ name }) => this.forget(name)),
    )
    if (this.gatekeeper) this.parts.push(this.gatekeeper)
    this.gatekeeper?.start({ services: router.services, system: this.system })
    offerFieldCheck(router)
    offerFieldSurvey(router)
    this.parts.push(await Durables.open(this))
    offerAges(router)
    offerListening(router)
    offerTracing(router, this.gatekeeper?.self)
    offerSnapshots(router)
    this.parts.push({ stop: offerThinnedSubscriptions(router) })
    const { log, store, system, joined, gatekeeper } = this
    const queries = await QueryHost.open({
      types: this.publishing.types,
      isLeaf: hubs.length > 0,
      isLeaving,
      heap,
      router,
      log,
      store,
      clock,
      system,
      joined,
      functions,
      gatekeeper,
    })
    this.parts.push(queries)
    offerBackups(queries)
    offerInspection(this, queries, functions)
    this.address = await this.transport.listen(listen, (connection) => this.accept(connection))
    this.links.start()
    this.awaitJoining(clock.monotonic() + JOIN_WAIT_MS)
  }

  private async clientOf(known: Principal | undefined, token?: string): Promise<Client> {
    const { clock, random } = this
    let holder: Principal | undefined
    const transport = localTransport((connection) => this.accept(connection, known, (admitted) => (holder = admitted)))
    const credential = this.gatekeeper && { grant: token }
    const client = await Client.connect({ addresses: [this.name], transport, credential, clock, random })
    this.holders.set(client, holder)
    return client
  }

  private awaitJoining(untilMs: number): void {
    if (this.stopping || this.links.settled || this.clock.monotonic() >= untilMs) this.joining.resolve()
    else this.clock.after(5, () => this.awaitJoining(untilMs))
  }

  private tick(): void {
    this.system.tick()
    for (const session of this.sessions) session.tick()
    for (const [id, rights] of this.byGrant) if (rights.isIdle) this.byGrant.delete(id)
  }

  private accept(connection: Connection, known?: Principal, admitted?: (holder?: Principal) => void): void {
    const { gatekeeper } = this
    // Being refused is how a client learns that it needs a grant, so that is counted apart.
    let lacksGrant = false
    const verify = async (hello: Hello): Promise<Principal> => {
      lacksGrant = !known && hello.grant === undefined
      return known ?? gatekeeper!.admit(hello, connection.remoteId, 'accepted', connection.isWebSocket)
    }
    const line: Line<Principal> = new Line(connection, this.clock, CLIENT_SILENCE_MS, {
      verify: gatekeeper && verify,
      hello: (hello, principal) => {
        admitted?.(principal)
        const handlers = this.greet(line, hello, principal)
        // A standby's address is its own port, which is no way round the proxy that a WebSocket came through.
        const { lease } = this.store
        if (lease && !connection.isWebSocket) line.tellStandbys(() => lease.status.standbys)
        return handlers
      },
      failed: (error) => this.system.meters.refusals.connect.add(lacksGrant ? 'no_grant' : failureOf(error).code),
    })
  }

  private greet(line: Line, hello: Hello, principal?: Principal): ConnectionHandlers {
    if (this.stopping) throw new CovercastError('unreachable', `The broker "${this.name}" is stopping.`)
    if (hello.role !== 'client') return this.links.accept(line, hello, principal)
    const rights = principal && connectUnder(principal, this.gatekeeper!.self, this)
    line.heartbeatMs *= Math.min(Math.ceil((this.sessions.size + 1) / CLIENTS_PER_BEAT), SLOWEST_BEAT)
    line.greet({ ...this.links.helloAs('hub'), replyPrefix: rights?.replyPrefix, heartbeatMs: line.heartbeatMs })
    const session = new Session(line, this, rights)
    if (principal) this.gatekeeper?.watch(line, principal)
    return session
  }

  private async networkStatus(): Promise<Status> {
    const known = await within(this.clock, SURVEY_WAIT_MS, this.router.claims.survey())
    return { ...this.status(), ...(known && byReach(known)) }
  }

  private async forget(name: string): Promise<object> {
    const known = await this.router.claims.survey()
    if (known.some((broker) => broker.name === name && broker.reachable)) {
      throw new CovercastError('refused', `The broker "${name}" is running. Stop it before it is forgotten.`)
    }
    this.router.forget(name)
    return {}
  }

  private async close(): Promise<void> {
    for (const session of this.sessions) session.isDraining = true
    await this.log.settled()
    await drainReaders(this.router)
    this.links.stop()
    for (const part of this.parts.toReversed()) await part.stop()
    this.publishing.close()
    await this.log.close()
    // The last commit's acknowledgements are sent as its promises settle.
    await giveWay(this.clock)
    for (const session of this.sessions) session.sayDrained()
    this.router.stop()
    await this.transport.stop()
    await this.store.close()
  }
}

function byReach(known: readonly { name: string; reachable: boolean }[]): Pick<Status, 'brokers' | 'unreachable'> {
  const names = (reachable: boolean): string[] =>
    known
      .filter((broker) => broker.reachable === reachable)
      .map(({ name }) => name)
      .sort()
  return { brokers: names(true), unreachable: names(false) }
}

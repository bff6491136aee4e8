import type { Clock } from '../protocol/clock.js'
import type { ConnectionHandlers, Transport } from '../protocol/connection.js'
import { CovercastError, messageOf } from '../protocol/errors.js'
import { decodeFrame } from '../protocol/frame.js'
import { BROKER_SILENCE_MS, type BrokerHello, type Hello, Line } from '../protocol/line.js'
import { linkHeaderSchema } from '../protocol/link-messages.js'
import { logIdOf, type Place } from '../protocol/position.js'
import type { Principal } from '../protocol/principal.js'
import { retryDelayMs } from '../protocol/retry.js'
import { Standbys } from '../protocol/standbys.js'
import type { LinkStatus } from '../protocol/status.js'
import { Adjacency, type Link, type Role } from '../routing/links.js'
import type { Router } from '../routing/router.js'
import type { Gatekeeper } from './admission/gatekeeper.js'
import { type Arrear, eventsIn } from './inspection/arrears.js'
import type { RightsContext } from './rights/client-rights.js'
import { LeafPacer } from './rights/leaf-pacer.js'
import { isWithinLeaf, LeafWarden } from './rights/leaf-warden.js'
import type { SystemEvents } from './system-events.js'

export interface BrokerLinksOptions {
  router: Router
  system: SystemEvents
  transport: Transport
  clock: Clock
  random: () => number
  peers: readonly string[]
  hubs: readonly string[]
  invitedTo?: readonly string[]
  linkTimeoutMs?: number
  gatekeeper?: Gatekeeper
  rights: RightsContext
}

/** A peer's address, or the hubs' addresses, of which one is in use at a time. */
interface Target {
  readonly role: 'peer' | 'hub'
  addresses: readonly string[]
  standbys: Standbys
  failures: number
  tried: boolean
  name?: string
  error?: string
  /** The address dialled last, and the line that it gave. */
  address?: string
  line?: Line
  cancel?: () => void
}

const targetOf = (role: Target['role'], addresses: readonly string[]): Target => ({
  role,
  addresses,
  standbys: new Standbys(),
  failures: 0,
  tried: false,
})

/** This broker's links to others: it dials, redials, and decides whom it accepts. */
export class BrokerLinks {
  private readonly options: BrokerLinksOptions
  private readonly silenceMs: number
  private targets: Target[]
  private readonly attached = new Map<Link, { line: Line; epoch: string }>()
  private readonly lostAt = new WeakMap<Adjacency, Place | undefined>()
  private stopped = false

  constructor(options: BrokerLinksOptions) {
    this.options = options
    this.silenceMs = options.linkTimeoutMs ?? BROKER_SILENCE_MS
    this.targets = options.peers.map((address) => targetOf('peer', [address]))
    if (options.hubs.length > 0) this.targets.push(targetOf('hub', options.hubs))
  }

  /** Whether every address has been tried, and all who answered have said what they know. */
  get settled(): boolean {
    const { router } = this.options
    const greeted = [...this.attached.keys()].every(
      ({ name }) => router.directory.routes.get(name)?.reachable || name === router.hub()?.name,
    )
    return greeted && this.targets.every(({ tried }) => tried) && [...router.neighbours()].every((each) => each.greeted)
  }

  start(): void {
    for (const target of this.targets) void this.dial(target, 0)
  }

  stop(): void {
    this.stopped = true
    for (const target of this.targets) target.cancel?.()
  }

  /** Takes new lists. Returns false, and changes nothing, where they would make a leaf of a peer or a peer of a leaf. */
  relink(peers: readonly string[], hubs: readonly string[]): boolean {
    const isLeaf = this.options.hubs.length > 0
    const [own, foreign] = isLeaf ? [hubs, peers] : [peers, hubs]
    const addresses = own.length > 0 ? own : (this.options.invitedTo ?? [])
    if (foreign.length > 0 || (isLeaf && addresses.length === 0)) return false
    if (isLeaf) this.setHubs(addresses)
    else this.setPeers(addresses)
    return true
  }

  /** Dials the peers that are new, and hangs up on those that are no longer listed. Other links are left alone. */
  private setPeers(peers: readonly string[]): void {
    const gone = this.targets.filter(({ role, addresses }) => role === 'peer' && !peers.includes(addresses[0]!))
    const added = peers
      .filter((address) => !this.targets.some(({ addresses }) => addresses.includes(address)))
      .map((address) => targetOf('peer', [address]))
    this.targets = [...this.targets.filter((target) => !gone.includes(target)), ...added]
    for (const { cancel, line } of gone) {
      cancel?.()
      line?.close()
    }
    for (const target of added) void this.dial(target, 0)
  }

  /** A leaf stays with its hub if that is still listed, and otherwise moves. */
  private setHubs(hubs: readonly string[]): void {
    const target = this.targets.find(({ role }) => role === 'hub')!
    if (hubs.join() === target.addresses.join()) return
    target.addresses = hubs
    if (hubs.includes(target.address!)) return
    target.standbys = new Standbys()
    target.line?.close()
  }

  helloAs(role: Role): BrokerHello {
    const { router, clock, gatekeeper } = this.options
    return { role, name: router.name, epoch: router.epoch, nowMs: clock.now(), grant: gatekeeper?.grant }
  }

  /** Takes a broker that has dialled this one. */
  accept(line: Line, hello: BrokerHello, principal?: Principal): ConnectionHandlers {
    if (hello.role === 'hub') throw new CovercastError('refused', 'A hub does not dial its leaves.')
    if (hello.grant !== undefined && !principal) {
      throw new CovercastError('refused', `"${this.options.router.name}" belongs to no network. Start it with --join.`)
    }
    if (hello.role === 'peer' && this.options.hubs.length > 0) {
      throw new CovercastError(
        'refused',
        `"${this.options.router.name}" is a leaf, and has no peers. Join it with --hub.`,
      )
    }
    const self = this.options.gatekeeper?.self
    if (self?.kind === 'leaf' && !isWithinLeaf(hello.name, self.name)) {
      throw new CovercastError(
        'refused',
        `A leaf under "${self.name}" must have a name that starts with "${self.name}/".`,
      )
    }
    this.admit(hello)
    line.greet(this.helloAs(hello.role === 'leaf' ? 'hub' : 'peer'))
    return this.attach(line, hello, principal, () => {})
  }

  status(): LinkStatus[] {
    const { switchboard } = this.options.router
    const arrears = this.arrears()
    // A peer's standby may be listed beside it, and is not a link that is down.
    const isStandby = (address: string): boolean => this.targets.some(({ standbys }) => standbys.has(address))
    const unanswered = this.targets.filter(({ name, addresses }) => name === undefined && !addresses.every(isStandby))
    const all = [
      ...switchboard.adjacencies,
      ...unanswered.map(({ role, addresses }) => [addresses.join(', '), new Adjacency(role)] as const),
    ]
    return all.map(([name, adjacency]) => {
      const { role, up, traffic } = adjacency
      const error = up
        ? undefined
        : this.targets.find((target) => (target.name ?? target.addresses.join(', ')) === name)?.error
      const backlog = (arrears.get(adjacency) ?? []).reduce((sum, arrear) => sum + eventsIn(arrear), 0)
      return { name, role, up, ...traffic, backlog, error }
    })
  }

  /**
   * Where brokers beyond each link lag in each log. For one that is cut off, only its place in this broker's own log is
   * known, as of when the link went down.
   */
  arrears(): Map<Adjacency | undefined, Arrear[]> {
    const { router } = this.options
    const arrears = new Map<Adjacency | undefined, Arrear[]>()
    const listOf = (hop: Adjacency | undefined): Arrear[] => arrears.get(hop) ?? arrears.set(hop, []).get(hop)!
    for (const { name, feeds } of router.neighbours())
      for (const feed of feeds?.values() ?? []) listOf(router.switchboard.hopTo(name)).push(feed)
    for (const [name, adjacency] of router.switchboard.adjacencies) {
      const isServed =
        adjacency.up || router.directory.routes.get(name)?.reachable || (adjacency.role === 'hub' && router.hub())
      if (!isServed) listOf(adjacency).push({ tap: router.taps.get(router.name)!, place: this.lostAt.get(adjacency) })
    }
    return arrears
  }

  private async dial(target: Target, index: number): Promise<void> {
    const { transport, clock, gatekeeper } = this.options
    const address = target.standbys.beside(target.addresses)[index] ?? target.addresses[0]!
    target.address = address
    const failed = (error: unknown): void => this.redial(target, error)
    try {
      const connection = await transport.dial(address)
      if (this.stopped || !this.targets.includes(target)) return connection.close()
      const line: Line<Principal> = new Line(connection, clock, this.silenceMs, {
        verify: gatekeeper && ((hello) => gatekeeper.admit(hello, connection.remoteId, 'dialled')),
        hello: (hello, principal) => this.answered(target, line, hello, principal, failed),
        failed,
      })
      target.line = line
      line.greet(this.helloAs(target.role === 'hub' ? 'leaf' : 'peer'))
    } catch (error) {
      failed(error)
    }
  }

  private answered(
    target: Target,
    line: Line,
    hello: Hello,
    principal: Principal | undefined,
    closed: (error?: Error) => void,
  ): ConnectionHandlers {
    if (hello.role === 'client' || hello.role !== target.role)
      throw new CovercastError('refused', 'It is not a broker.')
    const address = target.address!
    target.standbys.check(address, hello.epoch, target.addresses)
    this.admit(hello)
    line.onStandbys = (standbys) => target.standbys.learn(address, hello.epoch, standbys)
    const openedAtMs = this.options.clock.monotonic()
    Object.assign(target, { name: hello.name, error: undefined, tried: true })
    return this.attach(line, hello, principal, (error) => {
      if (this.options.clock.monotonic() - openedAtMs > 1000) target.failures = 0
      closed(error)
    })
  }

  private redial(target: Target, error: unknown): void {
    if (this.stopped || !this.targets.includes(target)) return
    const { clock, random, system } = this.options
    const addresses = target.standbys.beside(target.addresses)
    const count = addresses.length
    if (error instanceof CovercastError && error.code === 'itself' && count === 1) {
      // Every broker may be given the same list of peers.
      this.targets.splice(this.targets.indexOf(target), 1)
      return
    }
    const reason = error === undefined ? 'The connection was closed.' : messageOf(error)
    if (target.failures < count && error !== undefined) system.warn(`No link to ${target.address}: ${reason}`)
    target.error = reason
    target.tried ||= target.failures + 1 >= count
    const delayMs = retryDelayMs(Math.floor(++target.failures / count), random)
    target.cancel = clock.after(delayMs, () => void this.dial(target, (addresses.indexOf(target.address!) + 1) % count))
  }

  /** Names must be unique, as cursors know logs by them. */
  private admit({ name, role, epoch }: BrokerHello): void {
    const { router } = this.options
    if (epoch === router.epoch) throw new CovercastError('itself', 'The address is this broker’s own.')
    const known = router.directory.routes.get(name)
    const links = [...this.attached].filter(([link]) => link.name === name)
    const logIds = [...links.map(([, other]) => logIdOf(other.epoch)), ...(known?.reachable ? [known.logId] : [])]
    if (name === router.name || logIds.some((logId) => logId !== logIdOf(epoch))) {
      throw new CovercastError(
        'refused',
        `Another broker in this network is named "${name}". Give one a different --name.`,
      )
    }
    for (const [link, other] of links) {
      if (other.epoch === epoch && link.role !== role) {
        throw new CovercastError('refused', `"${name}" and "${router.name}" are already linked, in other roles.`)
      }
      // The line from its last boot is dead, and so is a leaf's last, since a leaf dials once at a time.
      if (other.epoch !== epoch || role === 'leaf') this.detach(link, new Error('It has connected anew.'))
    }
  }

  private attach(
    line: Line,
    { name, role, epoch }: BrokerHello,
    principal: Principal | undefined,
    closed: (error?: Error) => void,
  ): ConnectionHandlers {
    const { router, system, gatekeeper } = this.options
    const link: Link = {
      name,
      role,
      warden: principal && role === 'leaf' ? new LeafWarden(principal, this.options.rights) : undefined,
      get queuedBytes() {
        return line.queuedBytes
      },
      send: (frame, urgent) => line.send(frame, urgent),
    }
    const pacer = link.warden && new LeafPacer(line, link.warden.holder, gatekeeper!.self, this.options.rights)
    line.silenceLimitMs = this.silenceMs
    this.attached.set(link, { line, epoch })
    if (principal) gatekeeper?.watch(line, principal, role)
    const wasUp = router.switchboard.adjacencies.get(name)?.up
    router.switchboard.attach(link)
    if (!wasUp) system.publish('link', { link: name, role, up: true }, `The link to "${name}" is up.`, 'info')
    return {
      frame(bytes) {
        const frame = decodeFrame(bytes, linkHeaderSchema)
        pacer?.received(frame.block.count)
        router.switchboard.receive(link, frame, bytes.length)
      },
      drained() {},
      closed: (error) => {
        pacer?.closed(error)
        this.detach(link, error)
        closed(error)
      },
    }
  }

  private detach(link: Link, error: Error | undefined): void {
    const { router, system } = this.options
    const { name, role } = link
    this.attached.get(link)?.line.close()
    if (!this.attached.delete(link)) return
    const adjacency = router.switchboard.adjacencies.get(name)!
    const feeds = router.neighbour(name)?.feeds
    this.lostAt.set(adjacency, feeds?.get(router.taps.get(router.name)!)?.place)
    // Even while the broker is stopping, as what waits for an answer over the link would hold that up for ever.
    router.switchboard.detach(link)
    if (adjacency.up || this.stopped) return
    system.publish(
      'link',
      { link: name, role, up: false },
      `The link to "${name}" is down. ${error?.message ?? ''}`.trim(),
    )
  }
}

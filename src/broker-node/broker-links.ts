import type { ConnectionHandlers } from '../protocol/connection.js'
import { CovercastError } from '../protocol/errors.js'
import { decodeFrame } from '../protocol/frame.js'
import { BROKER_SILENCE_MS, type BrokerHello, type Line } from '../protocol/line.js'
import { linkHeaderSchema } from '../protocol/link-messages.js'
import { logIdOf, type Place } from '../protocol/position.js'
import type { Principal } from '../protocol/principal.js'
import type { LinkStatus } from '../protocol/status.js'
import { Adjacency, type Link, type Role } from '../routing/links.js'
import type { Router } from '../routing/router.js'
import { Dialler, type DiallerOptions } from './dialler.js'
import { type Arrear, eventsIn } from './inspection/arrears.js'
import type { RightsContext } from './rights/client-rights.js'
import { LeafPacer } from './rights/leaf-pacer.js'
import { isWithinLeaf, LeafWarden } from './rights/leaf-warden.js'

export interface BrokerLinksOptions extends DiallerOptions {
  router: Router
  linkTimeoutMs?: number
  rights: RightsContext
}

/** This broker's links to others: whom it accepts, whichever end dialled, and how each link stands. */
export class BrokerLinks {
  readonly dialler: Dialler
  private readonly options: BrokerLinksOptions
  private readonly silenceMs: number
  private readonly attached = new Map<Link, { line: Line; epoch: string }>()
  private readonly lostAt = new WeakMap<Adjacency, Place | undefined>()
  private stopped = false

  constructor(options: BrokerLinksOptions) {
    this.options = options
    this.silenceMs = options.linkTimeoutMs ?? BROKER_SILENCE_MS
    this.dialler = new Dialler(options, {
      silenceMs: this.silenceMs,
      helloAs: (role) => this.helloAs(role),
      answered: (line, hello, principal, closed) => {
        this.admit(hello)
        return this.attach(line, hello, principal, closed)
      },
    })
  }

  /** Whether every address has been tried, and all who answered have said what they know. */
  get settled(): boolean {
    const { router } = this.options
    const greeted = [...this.attached.keys()].every(
      ({ name }) => router.directory.routes.get(name)?.reachable || name === router.hub()?.name,
    )
    return greeted && this.dialler.hasTriedAll && [...router.neighbours()].every((each) => each.greeted)
  }

  start(): void {
    this.dialler.start()
  }

  stop(): void {
    this.stopped = true
    this.dialler.stop()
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
    const all = [
      ...switchboard.adjacencies,
      ...this.dialler.unanswered().map(({ name, role }) => [name, new Adjacency(role)] as const),
    ]
    return all.map(([name, adjacency]) => {
      const { role, up, traffic } = adjacency
      const error = up ? undefined : this.dialler.errorOf(name)
      const backlog = (arrears.get(adjacency) ?? []).reduce((sum, arrear) => sum + eventsIn(arrear), 0)
      return { name, role, up, ...traffic, backlog, error }
    })
  }

  /**
   * Where brokers beyond each link lag in each log. For one that is cut off, only its place in this broker's own log is
   * known, as it last acknowledged it.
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
    const neighbour = router.neighbour(name)
    // A link that fails again before the greeting has told nothing new.
    if (neighbour?.greeted) {
      const { channel, feeds } = neighbour
      this.lostAt.set(
        adjacency,
        channel.unacknowledgedFrom(router.name) ?? feeds?.get(router.taps.get(router.name)!)?.place,
      )
    }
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

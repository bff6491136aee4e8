import type { Clock } from '../protocol/clock.js'
import type { ConnectionHandlers, Transport } from '../protocol/connection.js'
import { CovercastError, messageOf } from '../protocol/errors.js'
import { type BrokerHello, type Hello, Line } from '../protocol/line.js'
import type { Principal } from '../protocol/principal.js'
import { retryDelayMs } from '../protocol/retry.js'
import { Standbys } from '../protocol/standbys.js'
import type { Role } from '../routing/links.js'
import type { Gatekeeper } from './admission/gatekeeper.js'
import type { SystemEvents } from './system-events.js'

export interface DiallerOptions {
  system: SystemEvents
  transport: Transport
  clock: Clock
  random: () => number
  peers: readonly string[]
  hubs: readonly string[]
  invitedTo?: readonly string[]
  gatekeeper?: Gatekeeper
}

/** What makes a link of a line. */
interface Links {
  readonly silenceMs: number
  helloAs(role: Role): BrokerHello
  /** Throws if the broker that has answered is refused. */
  answered(
    line: Line,
    hello: BrokerHello,
    principal: Principal | undefined,
    closed: (error?: Error) => void,
  ): ConnectionHandlers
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

const nameOf = ({ name, addresses }: Target): string => name ?? addresses.join(', ')

/** Dials this broker's peers or its hub, and again whenever a line fails. */
export class Dialler {
  private targets: Target[]
  private stopped = false

  constructor(
    private readonly options: DiallerOptions,
    private readonly links: Links,
  ) {
    this.targets = options.peers.map((address) => targetOf('peer', [address]))
    if (options.hubs.length > 0) this.targets.push(targetOf('hub', options.hubs))
  }

  get hasTriedAll(): boolean {
    return this.targets.every(({ tried }) => tried)
  }

  start(): void {
    for (const target of this.targets) void this.dial(target, 0)
  }

  stop(): void {
    this.stopped = true
    for (const target of this.targets) target.cancel?.()
  }

  /** Those that have never answered, named by their addresses. */
  unanswered(): { name: string; role: Role }[] {
    // A peer's standby may be listed beside it, and is not a link that is down.
    const isStandby = (address: string): boolean => this.targets.some(({ standbys }) => standbys.has(address))
    return this.targets
      .filter(({ name, addresses }) => name === undefined && !addresses.every(isStandby))
      .map((target) => ({ name: nameOf(target), role: target.role }))
  }

  errorOf(name: string): string | undefined {
    return this.targets.find((target) => nameOf(target) === name)?.error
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

  private async dial(target: Target, index: number): Promise<void> {
    const { transport, clock, gatekeeper } = this.options
    const address = target.standbys.beside(target.addresses)[index] ?? target.addresses[0]!
    target.address = address
    const failed = (error: unknown): void => this.redial(target, error)
    try {
      const connection = await transport.dial(address)
      if (this.stopped || !this.targets.includes(target)) return connection.close()
      const line: Line<Principal> = new Line(connection, clock, this.links.silenceMs, {
        verify: gatekeeper && ((hello) => gatekeeper.admit(hello, connection.remoteId, 'dialled')),
        hello: (hello, principal) => this.answered(target, line, hello, principal, failed),
        failed,
      })
      target.line = line
      line.greet(this.links.helloAs(target.role === 'hub' ? 'leaf' : 'peer'))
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
    const openedAtMs = this.options.clock.monotonic()
    const handlers = this.links.answered(line, hello, principal, (error) => {
      if (this.options.clock.monotonic() - openedAtMs > 1000) target.failures = 0
      closed(error)
    })
    line.onStandbys = (standbys) => target.standbys.learn(address, hello.epoch, standbys)
    Object.assign(target, { name: hello.name, error: undefined, tried: true })
    return handlers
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
}

import type { z } from 'zod'
import type { Block } from '../protocol/block.js'
import { type Answer, Circuits, call, deafParty, failureOf, type Open, type Request } from '../protocol/circuits.js'
import { type Clock, stopwatch, within } from '../protocol/clock.js'
import type { Transport } from '../protocol/connection.js'
import { type Deferred, deferred } from '../protocol/deferred.js'
import { CovercastError, messageOf } from '../protocol/errors.js'
import { decodeFrame, encodeFrame, type Frame } from '../protocol/frame.js'
import { BROKER_SILENCE_MS, type BrokerHello, type Hello, Line } from '../protocol/line.js'
import { retryDelayMs } from '../protocol/retry.js'
import { type BrokerMessage, brokerMessageSchema, type ClientMessage } from '../protocol/session-messages.js'
import { Standbys } from '../protocol/standbys.js'
import type { Sealer } from './event.js'

/** What a client shows to brokers that belong to a network. */
export interface Credential {
  grant: string | undefined
  /** Rejects unless the other end is a broker of the same network. */
  verify?(hello: Hello, remoteId: string): Promise<unknown>
}

/** A broker bears a minute of silence from a client, and thousands of idle ones must not keep it busy. */
const HEARTBEAT_MS = 5000

export interface ConnectionOptions {
  credential?: Credential
  sealer?: Sealer
  addresses: readonly string[]
  transport: Pick<Transport, 'dial' | 'stop'>
  clock: Clock
  random: () => number
  /** How long to keep trying at first. By default each address is tried once. */
  timeoutMs?: number
  /** How long publishes and requests wait for a broker to come back. Subscriptions wait for ever. */
  offlineMs?: number
}

export interface ConnectionListener {
  connected?(broker: BrokerHello): void
  disconnected?(): void
  closed?(): void
  /** No broker has answered for `offlineMs`. It is told again after each further such time. */
  offline?(error: CovercastError): void
  /** The grant has been refused, and so there will be no other connection. */
  refused?(error: CovercastError): void
  receive?(frame: Frame<BrokerMessage>): void
}

export function closedError(): CovercastError {
  return new CovercastError('closed', 'The client has been closed.')
}

/** Whether a broker has turned the client's grant away. Dialling it again would not help. */
export function isRefusal(error: unknown): error is CovercastError {
  return error instanceof CovercastError && error.code === 'unauthorized'
}

/** A client's line to one of its brokers, dialled again whenever it breaks. */
export class BrokerConnection {
  readonly clock: Clock
  readonly random: () => number
  readonly sealer: Sealer | undefined
  readonly listeners = new Set<ConnectionListener>()
  readonly nowMs: () => number
  /** When the broker's hello came, on the stopwatch `nowMs`. */
  greetedAtMs = 0
  closed = false
  refusal: CovercastError | undefined
  private readonly options: ConnectionOptions
  private readonly offlineMs: number
  private readonly circuits: Circuits
  private line: Line | undefined
  private readonly standbys = new Standbys()
  /** The address in use, or the next to try. */
  private address: string
  private clockOffsetMs = 0
  private lastError: unknown
  private online: Deferred<void> = deferred()
  private stopWaiting: (() => void) | undefined
  private stopOfflineTimer: (() => void) | undefined

  constructor(options: ConnectionOptions) {
    this.options = options
    this.address = options.addresses[0]!
    this.clock = options.clock
    this.random = options.random
    this.sealer = options.sealer
    this.nowMs = stopwatch(options.clock)
    this.offlineMs = options.offlineMs ?? 30_000
    this.circuits = new Circuits(
      (message, block) => this.send(message, block),
      () => deafParty,
    )
  }

  get connected(): boolean {
    return this.line !== undefined
  }

  /** The time by the broker's wall clock. */
  get brokerNowMs(): number {
    return this.clock.now() + this.clockOffsetMs
  }

  randomId(): string {
    return [0, 1].map(() => Math.floor(this.random() * 2 ** 53).toString(36)).join('')
  }

  async connect(): Promise<void> {
    const untilMs = this.clock.monotonic() + (this.options.timeoutMs ?? 0)
    if (!(await this.dialUntil(() => this.clock.monotonic() >= untilMs))) throw this.lastError
  }

  /** Dropped while disconnected: each part of the client sends again what it needs to once it is connected. */
  send(message: ClientMessage, block?: Block): void {
    this.line?.send(encodeFrame(message, block))
  }

  /** Fails at once while disconnected. */
  readonly open: Open = (request, caller) => {
    if (this.line) return this.circuits.open(request, caller)
    caller.close({ failure: failureOf(this.refusal ?? this.offlineError()) })
    return deafParty
  }

  /** Asks a service once, after waiting for a broker if need be. */
  async call<Value>(request: Request, schema: z.ZodType<Value>): Promise<Answer<Value>> {
    if (!this.line || this.closed) await this.reconnected()
    return call(this.open, request, schema)
  }

  /** Resolves once there is a broker, or `offlineMs` has passed. */
  async reconnected(): Promise<void> {
    await within(this.clock, this.offlineMs, this.online.promise)
    if (this.closed) throw closedError()
    if (this.refusal) throw this.refusal
  }

  async close(): Promise<void> {
    this.closed = true
    this.stopWaiting?.()
    this.stopOfflineTimer?.()
    this.online.resolve()
    this.circuits.closeAll({ code: 'closed', message: closedError().message })
    for (const listener of [...this.listeners]) listener.closed?.()
    this.line?.close()
    await this.options.transport.stop()
  }

  /** Tries the addresses in turn, from the last that worked, until one answers or a whole round ends in `givenUp`. */
  private async dialUntil(givenUp: () => boolean): Promise<boolean> {
    const addresses = this.standbys.beside(this.options.addresses)
    for (let round = 0; ; round++) {
      let refusal: CovercastError | undefined
      for (const _ of addresses) {
        if (this.closed) return false
        try {
          await this.dial(this.address)
          return true
        } catch (error) {
          this.lastError = error
          if (isRefusal(error)) refusal = error
          this.moveOn()
        }
      }
      if (refusal) this.giveUp(refusal)
      if (refusal || givenUp() || this.closed) return false
      await new Promise<void>((resolve) => {
        const cancel = this.clock.after(retryDelayMs(round + 1, this.random), resolve)
        this.stopWaiting = () => {
          cancel()
          resolve()
        }
      })
    }
  }

  private moveOn(): void {
    const addresses = this.standbys.beside(this.options.addresses)
    this.address = addresses[(addresses.indexOf(this.address) + 1) % addresses.length]!
  }

  private giveUp(refusal: CovercastError): void {
    this.refusal = this.lastError = refusal
    this.stopOfflineTimer?.()
    this.online.resolve()
    for (const listener of [...this.listeners]) listener.refused?.(refusal)
  }

  private async dial(address: string): Promise<void> {
    const connection = await this.options.transport.dial(address)
    const { grant, verify } = this.options.credential ?? {}
    const greeted = deferred()
    const line: Line = new Line(connection, this.clock, BROKER_SILENCE_MS, {
      verify: verify && ((hello) => verify(hello, connection.remoteId)),
      hello: (hello) => {
        if (hello.role === 'client' || this.closed) throw closedError()
        this.standbys.check(address, hello.epoch, this.options.addresses)
        line.onStandbys = (standbys) => this.standbys.learn(address, hello.epoch, standbys)
        this.attach(line, hello)
        greeted.resolve()
        return { frame: (bytes) => this.receive(bytes), drained() {}, closed: (error) => this.lost(error) }
      },
      failed: greeted.reject,
    })
    line.heartbeatMs = HEARTBEAT_MS
    line.greet({ role: 'client', grant })
    await greeted.promise
  }

  private attach(line: Line, broker: BrokerHello): void {
    this.line = line
    line.silenceLimitMs = Math.max(BROKER_SILENCE_MS, 3 * (broker.heartbeatMs ?? 0))
    this.greetedAtMs = this.nowMs()
    this.clockOffsetMs = broker.nowMs - this.clock.now()
    this.stopOfflineTimer?.()
    this.online.resolve()
    for (const listener of [...this.listeners]) listener.connected?.(broker)
  }

  private receive(bytes: Buffer): void {
    const frame = decodeFrame(bytes, brokerMessageSchema)
    const { header } = frame
    if (header.kind === 'open' || header.kind === 'data' || header.kind === 'close')
      this.circuits.receive(header, frame.block)
    else for (const listener of this.listeners) listener.receive?.(frame)
  }

  private lost(error: Error | undefined): void {
    this.line = undefined
    if (this.closed) return
    this.lastError = error ?? 'The broker closed the connection.'
    this.online = deferred()
    this.circuits.closeAll({
      code: 'unreachable',
      message: `The connection to the broker was lost.${isRefusal(error) ? ` ${error.message}` : ''}`,
    })
    for (const listener of [...this.listeners]) listener.disconnected?.()
    this.countOffline()
    // A broker that has gone silent would keep a dial waiting too, so the others are tried first.
    if (error instanceof CovercastError && error.code === 'unreachable') this.moveOn()
    void this.dialUntil(() => false)
  }

  private countOffline(): void {
    this.stopOfflineTimer = this.clock.after(this.offlineMs, () => {
      this.countOffline()
      for (const listener of [...this.listeners]) listener.offline?.(this.offlineError())
    })
  }

  private offlineError(): CovercastError {
    const addresses = this.options.addresses.join(', ')
    return new CovercastError('unreachable', `The broker at ${addresses} has gone away. ${messageOf(this.lastError)}`)
  }
}

import * as z from 'zod'
import { MalformedFrameError } from './bytes.js'
import { errorOf, failureOf, failureSchema } from './circuits.js'
import { type Clock, every } from './clock.js'
import type { Connection, ConnectionHandlers } from './connection.js'
import { CovercastError } from './errors.js'
import { checked, decodeFrame, encodeFrame } from './frame.js'
import { nameSchema } from './names.js'
import { standbysSchema } from './standbys.js'

export const WIRE_VERSION = 1
/** How long a broker may be silent before it is taken for dead. Clients get longer, as an application may be busy. */
export const BROKER_SILENCE_MS = 4000
const BEAT_MS = 500
/** No frame starts with 0. Alone it is a heartbeat; a frame after it says why the line is being closed. */
const ASIDE = Buffer.of(0)
export const HEARTBEAT = ASIDE

/** A frame after this is a note: news of grants, which passes beside whatever the line carries. */
const NOTE = Buffer.of(0, 0)
/** A frame after this lists the addresses of a broker's standbys. */
const STANDBYS = Buffer.of(0, 0, 0)
const GREETING_LIMIT_MS = 60_000
export const GRANT_LIMIT = 200_000
/** The most that is read from a stranger, the handshake included. */
const GREETING_LIMIT_BYTES = 2 * GRANT_LIMIT

const grant = z.string().max(GRANT_LIMIT).optional()
const helloSchema = z.discriminatedUnion('role', [
  z.object({ role: z.literal('client'), grant }),
  z.object({
    role: z.enum(['peer', 'leaf', 'hub']),
    name: nameSchema,
    epoch: z.string().max(100),
    nowMs: z.number(),
    /** To a client with a grant: how the subjects of the replies to its requests must start. */
    replyPrefix: z.string().optional(),
    /** How long it may say nothing to a client, which must wait the longer for it. */
    heartbeatMs: z.number().positive().max(60_000).optional(),
    grant,
  }),
])
/** The first frame each way. `role` is what the sender is to the receiver. */
export type Hello = z.infer<typeof helloSchema>
export type BrokerHello = Exclude<Hello, { role: 'client' }>

export interface LineListener<Holder> {
  /** Checks who the other end is. No frame is handled meanwhile, and a rejection closes the line. */
  verify?: (hello: Hello) => Promise<Holder>
  /** Returns what handles the line from here on. What it throws is told to the other end, and closes the line. */
  hello(hello: Hello, holder?: Holder): ConnectionHandlers
  /** The line closed before a hello was accepted. */
  failed(error: Error): void
}

/** A connection with a greeting, a version check and a heartbeat. */
export class Line<Holder = unknown> {
  silenceLimitMs: number
  /** How long this end says nothing before it sends a heartbeat. */
  heartbeatMs = 2 * BEAT_MS
  /** Takes the frames that the other end gave to `note`. */
  onNote: ((frame: Buffer) => void) | undefined
  onClosed: (() => void) | undefined
  onStandbys: ((addresses: string[]) => void) | undefined
  private standbysOf: (() => readonly string[]) | undefined
  private toldStandbys: readonly string[] | undefined
  private readonly connection: Connection
  private readonly stopBeating: () => void
  private handlers: ConnectionHandlers | undefined
  private farewell: Error | undefined
  private heardBytes = 0
  private silentMs = 0
  private idleBeats = 0
  private paused = false
  private ended = false
  private ungreetedMs = 0

  constructor(connection: Connection, clock: Clock, silenceLimitMs: number, listener: LineListener<Holder>) {
    this.connection = connection
    this.silenceLimitMs = silenceLimitMs
    this.stopBeating = every(clock, BEAT_MS, () => this.beat())
    connection.start({
      frame: (bytes) => this.receive(bytes, listener),
      drained: () => this.handlers?.drained(),
      closed: (error) => {
        this.ended = true
        this.stopBeating()
        this.onClosed?.()
        if (this.handlers) this.handlers.closed(this.farewell ?? error)
        else listener.failed(this.farewell ?? error ?? new CovercastError('unreachable', 'The connection was closed.'))
      },
    })
  }

  get queuedBytes(): number {
    return this.connection.queuedBytes
  }

  get remoteId(): string {
    return this.connection.remoteId
  }

  greet(hello: Hello): void {
    this.send(encodeFrame({ wire: WIRE_VERSION, ...hello }), true)
  }

  send(frame: Buffer, urgent = false): void {
    this.idleBeats = 0
    this.connection.send(frame, urgent)
  }

  note(frame: Buffer): void {
    this.send(Buffer.concat([NOTE, frame]), true)
  }

  /** Tells the other end where this broker's standbys are: now, and whenever `standbysOf` gives another list. */
  tellStandbys(standbysOf: () => readonly string[]): void {
    const standbys = standbysOf()
    this.standbysOf = standbysOf
    if (standbys !== this.toldStandbys) this.send(Buffer.concat([STANDBYS, encodeFrame({ standbys })]), true)
    this.toldStandbys = standbys
  }

  setPaused(paused: boolean): void {
    if (paused === this.paused) return
    this.paused = paused
    if (paused) this.connection.pause()
    else this.connection.resume()
  }

  close(): void {
    this.ended = true
    this.stopBeating()
    this.connection.close()
  }

  /** Tells the other end why, and closes. */
  refuse(error: unknown): void {
    const failure = failureOf(error)
    this.farewell ??= errorOf(failure)
    this.send(Buffer.concat([ASIDE, encodeFrame(failure)]), true)
    this.close()
  }

  private receive(bytes: Buffer, listener: LineListener<Holder>): void {
    try {
      if (bytes[0] === ASIDE[0]) this.receiveAside(bytes)
      else if (this.handlers) this.handlers.frame(bytes)
      else if (listener.verify) void this.verify(listener.verify, readHello(bytes), listener)
      else this.handlers = listener.hello(readHello(bytes))
    } catch (error) {
      this.refuse(error)
    }
  }

  private receiveAside(bytes: Buffer): void {
    if (STANDBYS.equals(bytes.subarray(0, STANDBYS.length)))
      this.onStandbys?.(decodeFrame(bytes.subarray(STANDBYS.length), standbysSchema).header.standbys)
    else if (bytes[1] === NOTE[1]) this.onNote?.(bytes.subarray(NOTE.length))
    else if (bytes.length > 1) this.farewell = errorOf(decodeFrame(bytes.subarray(1), failureSchema).header)
  }

  private async verify(
    check: (hello: Hello) => Promise<Holder>,
    hello: Hello,
    listener: LineListener<Holder>,
  ): Promise<void> {
    this.setPaused(true)
    try {
      const holder = await check(hello)
      if (this.ended) return
      this.handlers = listener.hello(hello, holder)
      this.setPaused(false)
    } catch (error) {
      this.refuse(error)
    }
  }

  /** Silence is counted in beats and not by the clock, so that a stall of this process is not blamed on the other. */
  private beat(): void {
    if (this.standbysOf) this.tellStandbys(this.standbysOf)
    if (++this.idleBeats * BEAT_MS >= this.heartbeatMs && this.queuedBytes === 0) this.send(ASIDE, true)
    const heard = this.paused || this.connection.receivedBytes !== this.heardBytes
    this.heardBytes = this.connection.receivedBytes
    this.silentMs = heard ? 0 : this.silentMs + BEAT_MS
    if (this.silentMs + BEAT_MS >= this.silenceLimitMs) this.abort(`Nothing was heard for ${this.silenceLimitMs} ms.`)
    // A stranger must not hold a line with heartbeats alone, or hold memory with a frame that never ends.
    else if (!this.handlers && !this.paused) {
      this.ungreetedMs += BEAT_MS
      if (this.ungreetedMs >= GREETING_LIMIT_MS || this.heardBytes > GREETING_LIMIT_BYTES) this.abort('No hello came.')
    }
  }

  private abort(reason: string): void {
    this.stopBeating()
    this.connection.abort(new CovercastError('unreachable', reason))
  }
}

function readHello(bytes: Buffer): Hello {
  const { header } = decodeFrame(bytes, z.looseObject({ wire: z.int() }))
  if (header.wire !== WIRE_VERSION) {
    throw new CovercastError(
      'unknown_version',
      `One end speaks wire format version ${header.wire}, and the other version ${WIRE_VERSION}. Upgrade the older.`,
    )
  }
  return checked(header, helloSchema, (reason) => new MalformedFrameError(reason))
}

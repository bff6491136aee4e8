import type { Block } from '../protocol/block.js'
import { Circuits, failureOf } from '../protocol/circuits.js'
import type { ConnectionHandlers } from '../protocol/connection.js'
import { CovercastError } from '../protocol/errors.js'
import { decodeFrame, encodeFrame } from '../protocol/frame.js'
import type { Line } from '../protocol/line.js'
import { type BrokerMessage, clientMessageSchema } from '../protocol/session-messages.js'
import type { Router } from '../routing/router.js'
import type { Principal } from '../security/principal.js'
import type { Log } from '../storage/log.js'
import type { Publishing } from './publishing.js'
import { SessionSubscriptions } from './session-subscriptions.js'
import type { SystemEvents } from './system-events.js'

/** Past either, the broker stops reading from a publisher until the disk has caught up. */
const SESSION_PENDING_BYTES = 16 * 1024 * 1024
const LOG_PENDING_BYTES = 64 * 1024 * 1024
const UNREAD_LIMIT_BYTES = 256 * 1024 * 1024

export interface SessionContext {
  readonly router: Router
  readonly log: Log
  readonly publishing: Publishing
  readonly system: SystemEvents
  readonly sessions: Set<Session>
}

/** One client's connection. */
export class Session implements ConnectionHandlers {
  /** The client's verified grant, in a network. */
  readonly principal: Principal | undefined
  private readonly context: SessionContext
  private readonly line: Line
  private readonly subscriptions: SessionSubscriptions
  private readonly circuits: Circuits
  private pendingBytes = 0
  private lastTurn: Promise<unknown> | undefined

  constructor(line: Line, context: SessionContext, principal?: Principal) {
    this.principal = principal
    this.context = context
    this.line = line
    this.subscriptions = new SessionSubscriptions(context.router, line, (gap) => context.system.gap(gap))
    this.circuits = new Circuits((message, block) => this.send(message, block), context.router.services.open)
    context.sessions.add(this)
  }

  frame(bytes: Buffer): void {
    const { header, block } = decodeFrame(bytes, clientMessageSchema)
    switch (header.kind) {
      case 'publish':
        void this.publish(block, header.producer, header.batch, bytes.length)
        break
      case 'subscribe':
        for (const request of header.requests) this.subscriptions.subscribe(request)
        break
      case 'unsubscribe':
        this.subscriptions.unsubscribe(header.ids)
        break
      case 'credit':
        this.subscriptions.credit(header.id, header.bytes)
        break
      default:
        this.circuits.receive(header, block)
    }
  }

  drained(): void {
    this.subscriptions.drained()
  }

  closed(): void {
    this.context.sessions.delete(this)
    this.subscriptions.close()
    this.circuits.closeAll({ code: 'closed', message: 'The client has gone.' })
  }

  tick(): void {
    if (this.line.queuedBytes === 0) this.subscriptions.reportProgress()
  }

  private async publish(block: Block, id: string, batch: number, sizeBytes: number): Promise<void> {
    const { publishing, log } = this.context
    this.pendingBytes += sizeBytes
    if (this.pendingBytes > SESSION_PENDING_BYTES || log.pendingBytes > LOG_PENDING_BYTES) this.line.setPaused(true)
    const turn = this.turnOf(block)
    if (turn) await turn
    if (this.lastTurn === turn) this.lastTurn = undefined
    try {
      const refused = await publishing.publish(block, { id, batch })
      this.send({ kind: 'published', batch, refused: refused.length > 0 ? refused : undefined })
    } catch (error) {
      // A broker that is stopping says nothing, so that the client sends the batch again when it is back.
      const failure = failureOf(error)
      if (failure.code !== 'closed') this.send({ kind: 'published', batch, failure })
    }
    this.pendingBytes -= sizeBytes
    if (this.pendingBytes === 0) this.line.setPaused(false)
  }

  /** A batch that waits for a new type to be introduced keeps the client's later batches behind it. */
  private turnOf({ types }: Block): Promise<unknown> | undefined {
    const introduced = this.context.router.introductions.before(types)
    if (introduced || this.lastTurn) this.lastTurn = Promise.all([introduced, this.lastTurn])
    return this.lastTurn
  }

  private send(message: BrokerMessage, block?: Block): void {
    if (this.line.queuedBytes < UNREAD_LIMIT_BYTES) this.line.send(encodeFrame(message, block))
    else this.line.refuse(new CovercastError('limit', 'The client is not reading the answers to its requests.'))
  }
}

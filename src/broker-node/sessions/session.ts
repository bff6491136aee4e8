import type { Block } from '../../protocol/block.js'
import { type CircuitMessage, Circuits, failureOf } from '../../protocol/circuits.js'
import type { ConnectionHandlers } from '../../protocol/connection.js'
import { CovercastError } from '../../protocol/errors.js'
import { decodeFrame, encodeFrame } from '../../protocol/frame.js'
import type { Line } from '../../protocol/line.js'
import { type BrokerMessage, clientMessageSchema } from '../../protocol/session-messages.js'
import type { Router } from '../../routing/router.js'
import type { Log } from '../../storage/log.js'
import { LOCAL_ID } from '../../transport/local.js'
import type { Publishing } from '../publishing/publishing.js'
import type { ClientRights } from '../rights/client-rights.js'
import type { SystemEvents } from '../system-events.js'
import { SessionSubscriptions } from './subscriptions.js'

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
  /** Undefined where there are no grants. */
  private readonly rights: ClientRights | undefined
  private readonly context: SessionContext
  private readonly line: Line
  private readonly subscriptions: SessionSubscriptions
  private readonly circuits: Circuits
  /** The broker is stopping, and leaves further batches for the client to send again. */
  isDraining = false
  private pendingBytes = 0
  private lastTurn: Promise<unknown> | undefined

  constructor(line: Line, context: SessionContext, rights?: ClientRights) {
    this.rights = rights
    this.context = context
    this.line = line
    this.subscriptions = new SessionSubscriptions(context.router, line, rights, context.system)
    const { open } = context.router.services
    this.circuits = new Circuits(
      (message, block) => this.answer(message, block),
      rights ? (request, caller) => rights.open(request, caller, open) : open,
    )
    context.sessions.add(this)
  }

  frame(bytes: Buffer): void {
    const { header, block } = decodeFrame(bytes, clientMessageSchema)
    switch (header.kind) {
      case 'publish':
        if (!this.isDraining) void this.publish(block, header.producer, header.batch, bytes.length)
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
    this.rights?.count('connections', -1)
    this.circuits.closeAll({ code: 'closed', message: 'The client has gone.' })
  }

  /** Call once the log is closed and its last acknowledgements are sent. The client may then send the rest elsewhere. */
  sayDrained(): void {
    this.send({ kind: 'drained' })
  }

  tick(): void {
    if (this.line.queuedBytes === 0) this.subscriptions.reportProgress()
  }

  private async publish(block: Block, id: string, batch: number, sizeBytes: number): Promise<void> {
    const { publishing, log, router, system } = this.context
    const receivedAtMs = router.clock.monotonic()
    this.pendingBytes += sizeBytes
    if (this.pendingBytes > SESSION_PENDING_BYTES || log.pendingBytes > LOG_PENDING_BYTES) this.line.setPaused(true)
    try {
      const veto = this.rights?.admit(block)
      const turn = this.turnOf(this.rights?.publishable(block.types) ?? block.types)
      if (turn) await turn
      if (this.lastTurn === turn) this.lastTurn = undefined
      // One grant's holder cannot make another's batches or events look like repeats.
      const holder = this.rights?.principal
      const isLocal = this.line.remoteId === LOCAL_ID
      const producer = { id: holder ? `${holder.id}/${id}` : id, batch, holder, isLocal }
      const refused = await publishing.publish(block, producer, veto)
      this.send({ kind: 'published', batch, refused: refused.length > 0 ? refused : undefined })
      system.meters.publishLatencies.add(router.clock.monotonic() - receivedAtMs, block.count - refused.length)
    } catch (error) {
      // A broker that is stopping says nothing, so that the client sends the batch again when it is back.
      const failure = failureOf(error)
      this.rights?.report(failure)
      system.meters.refusals.publish.add(failure.code, block.count)
      if (failure.code !== 'closed') this.send({ kind: 'published', batch, failure })
    }
    this.pendingBytes -= sizeBytes
    if (this.pendingBytes === 0) this.line.setPaused(false)
  }

  /** A batch that waits for a new type to be introduced keeps the client's later batches behind it. */
  private turnOf(types: readonly string[]): Promise<unknown> | undefined {
    const introduced = this.context.router.introductions.before(types)
    if (introduced || this.lastTurn) this.lastTurn = Promise.all([introduced, this.lastTurn])
    return this.lastTurn
  }

  private answer(message: CircuitMessage, block?: Block): void {
    const { meters } = this.context.system
    if (message.kind === 'close' && message.failure) meters.refusals.request.add(message.failure.code)
    meters.eventsDelivered += block?.count ?? 0
    this.send(message, block)
  }

  private send(message: BrokerMessage, block?: Block): void {
    if (this.line.queuedBytes < UNREAD_LIMIT_BYTES) this.line.send(encodeFrame(message, block))
    else this.line.refuse(new CovercastError('limit', 'The client is not reading the answers to its requests.'))
  }
}

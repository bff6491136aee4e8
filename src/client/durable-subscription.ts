import type { Block } from '../protocol/block.js'
import { errorOf, type Failure, type Party } from '../protocol/circuits.js'
import { within } from '../protocol/clock.js'
import { type Deferred, deferred } from '../protocol/deferred.js'
import { type DurableSpec, type HostMessage, hostMessageSchema, type Join, type Report } from '../protocol/durables.js'
import { CovercastError } from '../protocol/errors.js'
import { checked } from '../protocol/frame.js'
import { retryDelayMs } from '../protocol/retry.js'
import { type BrokerConnection, closedError } from './broker-connection.js'
import { type Event, eventsOf } from './event.js'
import { type Receipt, Receipts } from './receipts.js'
import { Inbox, type ReadOptions } from './subscription.js'

const LEAVE_WAIT_MS = 5000
const PASSING_FAILURES = new Set(['unreachable', 'again', 'closed'])

export interface DurableEvent<Data = unknown> extends Event<Data> {
  /** 1 the first time, and one more after each try that failed. */
  tries: number
  /** Resolves once the acknowledgement is on disk, or the subscription has ended. */
  ack(): Promise<void>
  /** Counts a failed try, and has the event delivered again: by default after a wait that doubles each time. */
  retry(delayMs?: number): void
}

export interface MemberOptions extends ReadOptions {
  /** With `'auto'`, the default, an event is acknowledged when the loop that was given it asks for the next. */
  ack?: 'auto' | 'manual'
  /** The most events that this member holds unacknowledged. */
  prefetch?: number
}

/** One member of a durable subscription. It joins again by itself when the way to its host breaks. */
export class DurableSubscription extends Inbox<DurableEvent> {
  readonly started: Deferred<void> = deferred()
  readonly left: Deferred<void> = deferred()
  private readonly connection: BrokerConnection
  private readonly join: Omit<Join, 'again' | 'forwards'>
  private readonly automatic: boolean
  private readonly receipts: Receipts
  /** Of the events that were made last, which are those being read. */
  private current: Receipt[] = []
  private given: Receipt[] = []
  private circuit: Party | undefined
  private host: string | undefined
  private failures = 0
  private stopWaiting: (() => void) | undefined
  private finished = false
  /** Deliveries are dropped until the host says that it has taken them back. */
  private recalling = false

  constructor(connection: BrokerConnection, spec: DurableSpec, options: MemberOptions) {
    super(options)
    this.connection = connection
    this.join = { spec, member: connection.randomId(), prefetch: options.prefetch }
    this.automatic = options.ack !== 'manual'
    this.receipts = new Receipts(connection.clock, (report) => this.send(report))
    this.open()
  }

  /** An event whose handler returns a promise is done with only when that resolves. */
  override forEach(handle: (event: DurableEvent) => unknown): Promise<void> {
    return super.forEach((event) => {
      const handling = handle(event)
      if (!this.automatic || !(handling instanceof Promise)) return
      const receipt = this.given.pop()!
      handling.then(
        () => this.receipts.acknowledge(receipt),
        (error) => {
          this.discard()
          this.fail(error)
        },
      )
    })
  }

  protected override handed(from: number, to: number): void {
    for (let at = from; at < to; at++) {
      const receipt = this.current[at]!
      this.receipts.hand(receipt)
      if (this.automatic) this.given.push(receipt)
    }
  }

  protected override returned(): void {
    if (this.given.length === 0) return
    for (const receipt of this.given) this.receipts.acknowledge(receipt)
    this.given = []
  }

  protected async leave(): Promise<void> {
    if (!this.finished) await within(this.connection.clock, LEAVE_WAIT_MS, this.receipts.allStored())
    this.circuit?.close({})
    this.conclude(this.options.signal?.reason ?? closedError())
  }

  private open(): void {
    const args = { ...this.join, again: this.host !== undefined }
    let open = true
    const circuit = this.connection.open(
      { service: 'durables.join', to: this.host, args },
      {
        data: (value, block) => this.receive(checked(value, hostMessageSchema), block!),
        close: ({ failure }) => {
          open = false
          this.broken(failure ?? { code: 'closed', message: 'The broker ended the subscription.' })
        },
      },
    )
    if (open) this.circuit = circuit
  }

  private receive(message: HostMessage, block: Block): void {
    if (message.kind === 'joined') {
      this.host = message.host
      this.failures = 0
      this.receipts.joined(message.run)
      this.started.resolve()
    } else if (message.kind === 'stored') {
      this.receipts.stored(message.report)
    } else if (message.kind === 'recalled') {
      this.discard()
      if (message.asked) this.recalling = false
    } else if (!this.recalling) this.queue(message, block)
  }

  private queue(message: Extract<HostMessage, { kind: 'gap' | 'events' }>, block: Block): void {
    if (message.kind === 'gap') {
      const take = (): never[] => {
        this.receipts.acknowledge({
          id: message.id,
          state: 'handed',
          circuit: this.receipts.circuit,
          event: undefined,
          stamp: 0,
        })
        return []
      }
      this.push({ gaps: [message.gap], take })
    } else {
      const fresh = this.receipts.sift(message.log, message.ids, block)
      this.push({ take: () => this.eventsOf(message, block, fresh) })
    }
  }

  private eventsOf(
    { log, ids, tries }: Extract<HostMessage, { kind: 'events' }>,
    block: Block,
    picks: number[],
  ): DurableEvent[] {
    const { receipts } = this
    this.current = []
    return eventsOf(block, picks, log, this.raw).map((plain, index) => {
      const at = picks[index]!
      const event = plain as DurableEvent
      const receipt: Receipt = {
        id: ids[at]!,
        state: 'queued',
        circuit: receipts.circuit,
        event,
        stamp: block.stamps[at]!,
      }
      event.tries = (tries?.[at] ?? 0) + 1
      event.ack = () => {
        receipts.acknowledge(receipt)
        return receipts.allStored()
      }
      event.retry = (delayMs) => this.retry(receipt, delayMs)
      this.current.push(receipt)
      return event
    })
  }

  private retry(receipt: Receipt, delayMs: number | undefined): void {
    if (delayMs !== undefined && !(delayMs >= 0 && Number.isFinite(delayMs))) {
      throw new CovercastError('bad_request', 'A retry’s delay is a number of milliseconds, 0 or more.')
    }
    // The key's later events must not overtake this one, so all that is waiting here is given back.
    const recall = this.join.spec.key !== undefined
    if (!this.receipts.retry(receipt, delayMs, recall) || !recall) return
    this.discard()
    this.recalling = true
  }

  private send(report: Report): void {
    this.circuit?.data(report)
  }

  private broken(failure: Failure): void {
    this.circuit = undefined
    this.recalling = false
    this.discard()
    this.receipts.broken()
    if (this.finished) return
    if (this.host === undefined || !PASSING_FAILURES.has(failure.code) || this.connection.closed) {
      this.fail(errorOf(failure))
      this.conclude(errorOf(failure))
    } else {
      const delayMs = Math.min(250, retryDelayMs(++this.failures, this.connection.random))
      this.stopWaiting = this.connection.clock.after(delayMs, () => this.open())
    }
  }

  private conclude(reason: unknown): void {
    this.finished = true
    this.stopWaiting?.()
    this.receipts.end()
    this.started.reject(reason)
    this.left.resolve()
  }
}

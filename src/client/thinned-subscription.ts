import type { Block } from '../protocol/block.js'
import { deafParty, errorOf, type Failure, type Party } from '../protocol/circuits.js'
import { type Deferred, deferred } from '../protocol/deferred.js'
import { checked } from '../protocol/frame.js'
import {
  type ThinnedAnswer,
  type ThinnedCall,
  type ThinnedRequest,
  thinnedAnswerSchema,
} from '../protocol/latest-messages.js'
import { type BrokerConnection, type ConnectionListener, closedError } from './broker-connection.js'
import { type Event, eventsOf } from './event.js'
import { Inbox, type ReadOptions } from './subscription.js'

/** A subscription whose reader would rather miss events than fall behind. It holds one round from the broker at most. */
export class ThinnedSubscription extends Inbox<Event> implements ConnectionListener {
  /** Until it is live for the first time. */
  starting: Deferred<void> | undefined = deferred()
  eventsOf = eventsOf
  private readonly connection: BrokerConnection
  private readonly request: ThinnedRequest
  private readonly askedAtMs: number
  private broker: Party = deafParty
  private arriving: [log: string, block: Block][] = []
  /** Whether the reader has yet to finish with the last round. */
  private reading = false

  constructor(connection: BrokerConnection, request: ThinnedRequest, options: ReadOptions) {
    super(options)
    this.connection = connection
    this.request = { ...request }
    this.askedAtMs = connection.nowMs()
    connection.listeners.add(this)
    if (connection.connected) this.connected()
  }

  connected(): void {
    this.arriving = []
    this.broker = this.connection.open(
      { service: 'thinned', args: this.request },
      {
        data: (value, block) => this.answered(checked(value, thinnedAnswerSchema), block!),
        close: ({ failure }) => this.lost(failure),
      },
    )
  }

  offline(error: Error): void {
    if (this.starting) this.refuse(error)
  }

  refused(error: Error): void {
    this.refuse(error)
  }

  closed(): void {
    void this.close()
  }

  protected async leave(): Promise<void> {
    this.starting?.reject(this.options.signal?.reason ?? closedError())
    this.connection.listeners.delete(this)
    this.broker.close({})
  }

  private answered(answer: ThinnedAnswer, block: Block): void {
    if (answer.kind === 'events') this.arriving.push([answer.log, block])
    else if (answer.kind === 'round') this.endRound(answer)
    else this.call({ kind: 'start', ageMs: this.request.cursor && this.connection.nowMs() - this.askedAtMs })
  }

  private endRound({ cursor, gaps, dropped }: Extract<ThinnedAnswer, { kind: 'round' }>): void {
    const { arriving } = this
    this.arriving = []
    this.request.cursor = cursor
    this.starting?.resolve()
    this.starting = undefined
    if (arriving.length + gaps.length === 0) {
      if (!this.reading) this.call({ kind: 'more' })
      return
    }
    this.reading = true
    this.push({ gaps, take: () => this.eventsIn(arriving, dropped) })
    // The reader gets to this only when it has finished with those.
    this.push({
      take: () => {
        this.reading = false
        this.call({ kind: 'more' })
        return []
      },
    })
  }

  private eventsIn(blocks: [string, Block][], dropped: number): Event[] {
    const events = blocks.flatMap(([log, block]) => this.eventsOf(block, [...block.positions.keys()], log, this.raw))
    if (dropped > 0) events[0]!.dropped = dropped
    return events
  }

  private lost(failure: Failure | undefined): void {
    this.broker = deafParty
    if (failure && failure.code !== 'unreachable' && failure.code !== 'closed') this.refuse(errorOf(failure))
  }

  private refuse(error: Error): void {
    this.starting?.reject(error)
    this.fail(error)
    void (this.starting ? this.close() : this.leave())
  }

  private call(message: ThinnedCall): void {
    this.broker.data(message)
  }
}

import { Block } from '../../protocol/block.js'
import { failureOf, type Party } from '../../protocol/circuits.js'
import { every } from '../../protocol/clock.js'
import { checked } from '../../protocol/frame.js'
import {
  type ThinnedAnswer,
  type ThinnedRequest,
  thinnedCallSchema,
  thinnedRequestSchema,
} from '../../protocol/latest-messages.js'
import { checkedTypes } from '../../protocol/names.js'
import type { Gap, Span } from '../../protocol/position.js'
import type { Askers } from '../../protocol/principal.js'
import { type Maker, Subscriber } from '../../routing/recipient.js'
import type { Router } from '../../routing/router.js'
import { Backlog } from './thinned-backlog.js'

/** A reader that nothing matches is told this often where it is, so that retention raises no false gap. */
const PROGRESS_MS = 5000
const GAPS_LIMIT = 1000

/** Offers subscriptions whose reader would rather miss events than fall behind. Returns a function that stops it. */
export function offerThinnedSubscriptions(router: Router): () => void {
  const subscribers = new Set<ThinnedSubscriber>()
  router.services.offer('thinned', (args, caller, askers) => {
    const subscriber = new ThinnedSubscriber(router, checked(args, thinnedRequestSchema), caller, askers)
    subscribers.add(subscriber)
    const close = (): void => {
      subscribers.delete(subscriber)
      if (subscriber.subscribed) router.unsubscribe([subscriber])
    }
    const data = (value: unknown): void => {
      try {
        subscriber.receive(value)
      } catch (error) {
        close()
        caller.close({ failure: failureOf(error) })
      }
    }
    return { data, close }
  })
  return every(router.clock, PROGRESS_MS, () => {
    for (const subscriber of subscribers) subscriber.endRound()
  })
}

/**
 * Sends events in rounds, each when the reader asks. What comes between two is thinned here and not at the client, so
 * that a slow link is relieved as well as a slow program.
 */
class ThinnedSubscriber extends Subscriber {
  readonly maker: Maker
  subscribed = false
  private readonly router: Router
  private readonly request: ThinnedRequest
  private readonly client: Party
  private readonly greetedAtMs: number
  private readonly backlog: Backlog
  private gaps: Gap[] = []
  private asked = false
  private hasNews = false

  constructor(router: Router, request: ThinnedRequest, client: Party, owners: Askers) {
    super({ ...request, types: checkedTypes(request.types) })
    this.maker = { kind: 'subscription', owners }
    this.router = router
    this.request = request
    this.client = client
    this.backlog = new Backlog(request)
    this.greetedAtMs = router.nowMs()
    this.send({ kind: 'hello' })
  }

  receive(value: unknown): void {
    const call = checked(value, thinnedCallSchema)
    if (call.kind === 'start' && !this.subscribed) {
      const ageMs = call.ageMs === undefined ? undefined : call.ageMs + this.router.nowMs() - this.greetedAtMs
      this.router.subscribe(this, { cursor: this.request.cursor, ageMs })
      this.subscribed = true
    } else if (this.state === 'active') {
      this.asked = true
      for (const [log, block] of this.backlog.take()) this.send({ kind: 'events', log }, block)
      this.flush()
      this.router.resume(this)
    }
  }

  started(): void {
    this.asked = true
    this.hasNews = true
  }

  hasRoom(): boolean {
    return this.backlog.hasRoom && this.gaps.length < GAPS_LIMIT
  }

  deliver(log: string, { gaps = [] }: Span, block: Block, picks: number[]): void {
    this.gaps = this.gaps.concat(gaps)
    this.hasNews ||= picks.length + gaps.length > 0
    if (!this.asked) this.backlog.add(log, block, picks)
    else if (picks.length > 0) this.send({ kind: 'events', log }, block.select(picks))
  }

  override flush(): void {
    if (this.hasNews) this.endRound()
  }

  endRound(): void {
    if (!this.asked) return
    const { gaps, backlog } = this
    this.send({ kind: 'round', cursor: this.router.subscribers.cursorOf(this), gaps, dropped: backlog.dropped })
    backlog.dropped = 0
    this.gaps = []
    this.asked = false
    this.hasNews = false
  }

  private send(answer: ThinnedAnswer, block = Block.empty): void {
    this.client.data(answer, block)
  }
}

import { inputFilters } from '../../../cep/plan/pushdown.js'
import type { Plan } from '../../../cep/plan/statement.js'
import type { Expression } from '../../../filters/ast.js'
import { printExpression } from '../../../filters/printer.js'
import type { Block } from '../../../protocol/block.js'
import type { Progress } from '../../../protocol/link-messages.js'
import { type Cursor, continues, type Gap, type Place, type Span } from '../../../protocol/position.js'
import { horizonSchema } from '../../../protocol/queries.js'
import type { Horizon } from '../../../protocol/record.js'
import { type Maker, Subscriber } from '../../../routing/recipient.js'
import type { Router } from '../../../routing/router.js'
import { both, narrowedFor } from '../../../security/access.js'
import type { Compiled } from '../compile.js'
import { PartFinder } from '../placement/part-finder.js'
import { ReadAhead } from '../placement/read-ahead.js'
import { shareOf } from '../placement/shares.js'
import type { Bookmark, Definition } from '../stored.js'
import { InputLog, type Source } from './input-log.js'

interface IntakeListener {
  /** There may be something to do. */
  wake(): void
  fed(isPilingUp: boolean): void
  /** It goes on without these events, as it was told to. They may be more than its pause named. */
  passed(gap: Gap): void
  localStamp(): number
}

export function filterOn(types: readonly string[], plan: Plan): string {
  const filters = inputFilters(plan.result.node)
  const printed = (filter: Expression | undefined) => (filter ? printExpression(filter) : '')
  const [first, ...others] = new Set(types.map((type) => printed(filters.get(type))))
  if (others.length === 0) return first!
  const clause = (type: string) => {
    const isType = `$type = ${printExpression({ kind: 'literal', value: type, start: 0, end: 0 })}`
    const filter = filters.get(type)
    return filter ? `(${isType} AND (${printExpression(filter)}))` : isType
  }
  return types.map(clause).join(' OR ')
}

/** Published events share a subscription, which keeps their order. Each query's results have a pace of their own. */
export function intakesOf(
  { plan, inputs, tables }: Compiled,
  definition: Definition,
  router: Router,
  listener: IntakeListener,
): Intake[] {
  const published = inputs.filter((type) => !definition.queries.includes(type))
  const sources = definition.queries.map((results): [string[], Source] => {
    return [[results], { results, isTable: tables.some(([table]) => table === results) }]
  })
  if (published.length > 0) sources.push([published, {}])
  return sources.map(([types, source]) => new Intake(types, source, plan, definition, router, listener))
}

/** Results have a cause, but for the deletions with which a table starts afresh. */
function isPublished(block: Block, at: number): boolean {
  const { cause, deleted } = block.attributes(at) ?? {}
  return !cause && !deleted
}

/** One of a query's subscriptions. A table is always read from its beginning. */
export class Intake extends Subscriber {
  readonly logs = new Map<string, InputLog>()
  /** Resolves when it gets every event from now on, or has been closed. */
  readonly live: Promise<void>
  /** Among a query's results have come events that were published. */
  private isMixed = false
  readonly partFinder: PartFinder | undefined
  private isLive!: () => void
  /** Saves a look in `logs`, which in a crowd of queries is a wait for memory. */
  private lastLog: InputLog | undefined

  constructor(
    types: readonly string[],
    private readonly source: Source,
    plan: Plan,
    private readonly definition: Definition,
    private readonly router: Router,
    private readonly listener: IntakeListener,
  ) {
    super({
      types,
      filter: narrowedFor(
        definition.owners,
        types,
        both(filterOn(types, plan), shareOf(types, definition.part?.shares ?? [])),
      ),
      since: source.isTable ? 0 : definition.since,
    })
    this.isLocal = definition.part?.isLocal === true && !source.isTable
    if (source.results !== undefined && !source.isTable && !this.isLocal) {
      this.partFinder = new PartFinder(source.results, router, (brokers) => {
        for (const name of brokers) Object.assign(this.logOf(name), { isSpent: false, isInDoubt: true })
        listener.wake()
      })
    }
    this.live = new Promise((resolve) => {
      this.isLive = resolve
    })
  }

  get maker(): Maker {
    return { kind: 'query', name: this.definition.name, owners: this.definition.owners }
  }

  /** `ageMs` is for how long the query has existed; undefined for one that starts now. */
  open(bookmarks: readonly Bookmark[], ageMs: number | undefined): void {
    const own = bookmarks.filter((each) => each.results === this.source.results)
    for (const { log, place, stamp, lagging, ahead, isSpent = false } of own) {
      Object.assign(this.logOf(log), { place, stamp, lagging, isSpent, ahead: ahead && new ReadAhead(log, ahead) })
    }
    this.isMixed = own.some(({ isMixed }) => isMixed)
    const { startedAt } = this.definition
    this.router.subscribe(this, {
      cursor: own.flatMap(({ log, place }): Cursor => (place ? [[log, place]] : [])),
      ageMs,
      startedAt,
    })
  }

  close(): void {
    this.router.unsubscribe([this])
    this.isLive()
  }

  started(): void {
    for (const name of this.router.directory.routes.keys()) this.routeChanged(name)
    this.isLive()
    this.listener.wake()
  }

  routeChanged(name: string): void {
    if (this.isLocal && name !== this.router.name) return
    const route = this.router.directory.routes.get(name)
    const known = this.known(name)
    if (route && known) known.onceRead = undefined
    if (this.types.some((type) => route?.offers(type))) {
      this.logOf(name).isInDoubt = this.source.results !== undefined
      this.partFinder?.routeChanged(name)
    } else if (!known) return
    // A leaf loses its routes for a moment whenever it greets its hub, and what has been delivered does not come again.
    else if (!route && !known.place && known.deliveries.length === 0) this.forget(name)
    this.listener.wake()
  }

  /** What has been delivered is still read. */
  override retired(name: string): void {
    const log = this.known(name)
    if (!log) return
    log.onceRead = () => {
      this.forget(name)
      this.listener.wake()
    }
    log.dropRead()
  }

  hasRoom(name?: string): boolean {
    return this.known(name!)?.hasRoom ?? true
  }

  override hasRoomForBacklog(name: string): boolean {
    return this.logs.get(name)?.hasRoomForBacklog ?? true
  }

  deliver(name: string, span: Span, block: Block, matched: number[]): void {
    const log = this.logOf(name)
    const picks = log.ahead?.unread(span.epoch, block, matched) ?? matched
    if (picks.length > 0 && log.isSpent) Object.assign(log, { isSpent: false, isInDoubt: true })
    if (this.source.results !== undefined && picks.length > 0) this.isMixed ||= isPublished(block, picks[0]!)
    const gaps = span.gaps?.filter((gap) => !this.passes(gap, span))
    const isFirst = log.deliveries.length === 0
    log.add(gaps ? { ...span, gaps: gaps.length > 0 ? gaps : undefined } : span, block, picks)
    const clock = span.reading?.stamp ?? (isFirst ? block.stamps[picks.at(-1)!] : undefined)
    if (clock !== undefined) log.offsetMs = clock - this.listener.localStamp()
    // A log that is being read back, or a query that is catching up, is not slow to answer: it has much to say.
    const isCatchingUp = span.reading || (picks.length > 0 && this.source.results !== undefined)
    if (isCatchingUp && log.wait) log.wait.sinceMs = this.router.clock.monotonic()
    this.listener.fed(span.reading !== undefined || log.isFillingUp)
    // Otherwise it has been woken for earlier events, which it must read before these.
    if (isFirst) this.listener.wake()
  }

  /** Takes a log's word that it has nothing more before some stamp, if all that it had by then has been delivered. */
  heard(log: InputLog, { place, watermark, held, reading }: Progress): void {
    log.offsetMs = reading.stamp - this.listener.localStamp()
    const delivered = this.deliveredTo(log)
    if (delivered?.epoch !== place.epoch || delivered.position < place.position) return
    const horizon = this.horizonIn(held)
    log.reach(horizon, watermark)
    log.isSpent = this.source.results !== undefined && !horizon
    log.isInDoubt = false
  }

  /** Places move on even where nothing matched, so that retention raises no false gap. */
  bookmarks(): Bookmark[] {
    return [...this.logs.values()].flatMap((log) => {
      const place = (log.deliveries.length === 0 && this.deliveredTo(log)) || log.place
      const { name, progress, upstreamLagging } = log
      const rare = {
        ahead: log.ahead?.beyond(place),
        isSpent: log.isSpent || undefined,
        isMixed: this.isMixed || undefined,
      }
      return place || rare.ahead
        ? [{ log: name, results: this.source.results, place, stamp: progress, lagging: upstreamLagging, ...rare }]
        : []
    })
  }

  /** Another grant's query sets the pace only of a type that is its alone, or it could stall others' events by pausing. */
  private horizonIn(held: Progress['held']): Horizon | undefined {
    const horizon = horizonSchema.safeParse(held.find(([type]) => type === this.source.results)?.[1]).data
    const owner = horizon?.owner
    if (!owner || this.definition.owners.some(({ id }) => id === owner.grant)) return horizon
    return owner.sharesType || this.isMixed ? undefined : horizon
  }

  private deliveredTo(log: InputLog): Place | undefined {
    const tap = this.router.taps.get(log.name)
    if (!tap || this.state !== 'active') return undefined
    const feed = this.feeds?.get(tap)
    return feed ? feed.place : tap.place
  }

  private passes(gap: Gap, { epoch }: Span): boolean {
    const isSkipped = this.definition.skipped?.some((known) => continues({ ...gap, epoch }, known)) ?? false
    if (isSkipped) this.listener.passed(gap)
    return isSkipped
  }

  private known(name: string): InputLog | undefined {
    if (this.lastLog?.name !== name) this.lastLog = this.logs.get(name)
    return this.lastLog
  }

  private forget(name: string): void {
    this.logs.delete(name)
    this.lastLog = undefined
  }

  private logOf(name: string): InputLog {
    if (!this.known(name)) this.logs.set(name, new InputLog(name, this.source))
    return this.known(name)!
  }
}

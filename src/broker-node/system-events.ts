import { Block } from '../protocol/block.js'
import { stringifyJson } from '../protocol/json.js'
import type { SystemKind } from '../protocol/names.js'
import type { Gap } from '../protocol/position.js'
import type { Log } from '../storage/log.js'
import { Meters } from './meters.js'

/** The part of a pino logger that the broker uses. */
export interface Logger {
  info(fields: object, message: string): void
  warn(fields: object, message: string): void
}

const FAILURE_MEMORY_MS = 10_000
const GAPS_PER_TICK = 20
const LIMITED_PER_TICK = 20

/** The broker's own news: published as `$sys.` events, written to its logger, and counted. */
export class SystemEvents {
  readonly meters = new Meters()
  private readonly name: string
  private readonly log: Log
  private readonly logger: Logger | undefined
  private readonly recentGaps = new Set<string>()
  private readonly recentByKind = new Map<string, number>()
  private failedAt: number | undefined

  constructor(name: string, log: Log, logger: Logger | undefined) {
    this.name = name
    this.log = log
    this.logger = logger
    log.listen({
      advertise() {},
      committed: (block) => {
        this.meters.eventsStored += block.count
        if (block.count > 0) this.failedAt = undefined
      },
    })
    log.onFailure(() => {
      this.failedAt = log.now()
    })
  }

  /** A failure is soon forgotten, or a broker that was sent no more events would never be found to have recovered. */
  get isFailingToStore(): boolean {
    return this.failedAt !== undefined && this.log.now() - this.failedAt < FAILURE_MEMORY_MS
  }

  /** Publishes an event of type `$sys.<kind>`. */
  publish(kind: SystemKind, fields: object, message: string, level: keyof Logger = 'warn'): void {
    this.logger?.[level](fields, message)
    const block = Block.of([`$sys.${kind}`], [stringifyJson({ broker: this.name, ...fields, message })])
    // Where the log cannot take it (a full disk), the logger has had it.
    this.log.append(block).catch(() => {})
  }

  /** As `publish`, for what a stranger can cause at will. A flood is thinned, and hides no other kind or grant. */
  limited(kind: SystemKind, fields: object, message: string, level: keyof Logger = 'warn'): void {
    const key = 'grant' in fields && kind === 'refused' ? `${kind} ${fields.grant}` : kind
    const count = (this.recentByKind.get(key) ?? 0) + 1
    this.recentByKind.set(key, count)
    if (count <= LIMITED_PER_TICK) this.publish(kind, fields, message, level)
  }

  refused(fields: { reason: string; grant?: string; name?: string }, message: string): void {
    this.meters.grantRefusals.add(fields.reason)
    this.limited('refused', fields, message)
  }

  queryPaused(query: string, reason: string): void {
    this.publish('query', { query, state: 'paused', reason }, `The query "${query}" has paused: ${reason}`)
  }

  info(message: string): void {
    this.logger?.info({}, message)
  }

  warn(message: string): void {
    this.logger?.warn({}, message)
  }

  /** One gap may reach very many subscribers at once. */
  gap({ source, type, from, to, reason }: Gap): void {
    this.meters.gaps.add(reason)
    const key = `${source} ${type} ${to}`
    if (type === '$sys.gap' || this.recentGaps.has(key) || this.recentGaps.size >= GAPS_PER_TICK) return
    this.recentGaps.add(key)
    const message = `A subscriber has missed events ${from} to ${to} of "${source}" (${reason}).`
    this.publish('gap', { source, type, from, to, reason }, message)
  }

  tick(): void {
    this.recentGaps.clear()
    this.recentByKind.clear()
  }
}

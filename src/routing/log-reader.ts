import { compileFilter } from '../filters/filter.js'
import { answering, call, type Outcome, type Service } from '../protocol/circuits.js'
import { CovercastError } from '../protocol/errors.js'
import {
  type Progress,
  progressRequestSchema,
  progressSchema,
  type Read,
  readSchema,
} from '../protocol/link-messages.js'
import { type Stretch, spanSchema } from '../protocol/position.js'
import type { Directory } from './directory.js'
import type { Interest } from './interest.js'
import { matchBlock, matchFilter } from './matcher.js'
import type { Neighbour } from './neighbour.js'
import type { OriginLog } from './origin-log.js'
import type { Tap } from './tap.js'
import type { Taps } from './taps.js'

export interface LogReaderContext {
  readonly name: string
  readonly log: OriginLog
  readonly interest: Interest
  readonly directory: Directory
  readonly taps: Taps
  nowMs(): number
  /** Sends all changes of interest and of the directory now, so that what is sent next follows them. */
  announce(): void
  heldBack(types: readonly string[]): Progress['held']
  finished(tap: Tap, error?: unknown): void
}

export function unreachable(name: string): CovercastError {
  return new CovercastError('unreachable', `The broker "${name}" cannot be reached at present.`)
}

/** Reads any log, and asks it for progress: this broker's own directly, and others through the neighbour on the way. */
export class LogReader {
  private readonly context: LogReaderContext
  private readonly takingReading = new WeakSet<Tap>()

  constructor(context: LogReaderContext) {
    this.context = context
  }

  /** Without a selector, the stretch holds at least the events of `types` that this broker has filters for. */
  async read(tap: Tap, read: Read, types: readonly string[]): Promise<Stretch> {
    const { name, log } = this.context
    if (tap.name !== name) {
      const { circuits } = wayTo(tap)
      const { value, block } = await call(circuits.open, { service: 'read', args: read }, spanSchema)
      return { ...value, block }
    }
    const stretch = await log.read(read.start, read.selector?.types ?? types, read.limitBytes)
    if (!read.selector) return stretch
    const picks = matchFilter(compileFilter(read.selector.filter), name, stretch.block)
    return { ...stretch, block: stretch.block.select(picks) }
  }

  servicesFor(neighbour: Neighbour): Record<string, Service> {
    const tapOf = (log: string): Tap => {
      // While a leaf moves, two hubs may each take the other for the way to it.
      if (!this.context.directory.routes.get(log)?.visibleTo(neighbour)) throw unreachable(log)
      return this.context.taps.tapOf(log)
    }
    return {
      read: answering(readSchema, (read) => this.readFor(neighbour, tapOf(read.log), read)),
      progress: answering(progressRequestSchema, async ({ log, types }) => {
        const tap = tapOf(log)
        const value = await this.progress(tap, types)
        const feed = neighbour.feeds?.get(tap)
        if (feed) neighbour.report(feed)
        return { value }
      }),
    }
  }

  private async readFor(neighbour: Neighbour, tap: Tap, read: Read): Promise<Outcome> {
    const { context } = this
    const { typeChanges } = neighbour
    const wasOpen = neighbour.mayRead(tap)
    context.announce()
    const limitBytes = Math.min(read.limitBytes, neighbour.channel.windowBytes)
    const { block, ...span } = await this.read(tap, { ...read, limitBytes }, neighbour.wantedTypes())
    if (read.selector) return { value: span, block }
    if (!wasOpen || !neighbour.mayRead(tap) || neighbour.typeChanges !== typeChanges) {
      context.announce()
      throw new CovercastError('again', 'The filters for a new type had not come yet.')
    }
    const picks = new Map(matchBlock(context.interest, tap.name, block)).get(neighbour) ?? []
    return { value: span, block: block.select(picks) }
  }

  /** By the time this resolves, the tap has been told all that is known on the way of how far it has got. */
  async progress(tap: Tap, types: readonly string[]): Promise<Progress> {
    const { name, log, heldBack, nowMs } = this.context
    const progress =
      tap.name === name
        ? {
            place: { epoch: log.epoch, position: log.head },
            watermark: log.watermark(),
            held: heldBack(types),
            reading: log.reading(),
          }
        : (
            await call(
              wayTo(tap).circuits.open,
              { service: 'progress', args: { log: tap.name, types } },
              progressSchema,
            )
          ).value
    tap.reading = { of: progress.reading, atMs: nowMs() }
    return progress
  }

  takeReading(tap: Tap): void {
    if (this.takingReading.has(tap)) return
    this.takingReading.add(tap)
    const finish = (error?: unknown): void => {
      this.takingReading.delete(tap)
      this.context.finished(tap, error)
    }
    this.progress(tap, []).then(() => finish(), finish)
  }
}

function wayTo(tap: Tap): Neighbour {
  if (!tap.reachable) throw unreachable(tap.name)
  return tap.route!.via!
}

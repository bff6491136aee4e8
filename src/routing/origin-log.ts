import type { Block } from '../protocol/block.js'
import type { Reading, Start, Stretch } from '../protocol/position.js'

export interface LogListener {
  /** Events of types that are new to the log are about to be committed. Called before anything can read them. */
  advertise(types: string[]): void
  /** Called for each appended block, or run of small ones, once it is on disk and `head` has just moved to its last event. */
  committed(block: Block): void
  /** True while blocks are spread over so many recipients that fewer, larger ones would cost less. */
  servesCrowd?(): boolean
}

/** What routing needs of this broker's own log. */
export interface OriginLog {
  /** This boot's epoch: the log's id, a dot, and what tells this boot from others. */
  readonly epoch: string
  /** The position of the last committed event. */
  readonly head: number
  /** Every type that the log has held. */
  readonly types: ReadonlySet<string>
  listen(listener: LogListener): void
  reading(): Reading
  /** At least the time that has passed since this log gave `stamp`, or undefined if that cannot be known. */
  ageOf(stamp: number): number | undefined
  /** A promise, kept through restarts: every event past the present `head` is stamped at or after this. */
  watermark(): number
  /**
   * The committed events of `types` (`*` included) that follow `start`, in order of position, with `reading` set.
   * It stops soon after `limitBytes` and sets `more`; with a limit of 0 it only finds the place. Its `gaps` are all
   * those of these types that end past the start, even beyond `to`. A place from a history that this log does not have
   * (a restored backup) gives a gap, and reading goes on from where the histories parted; one from another log id reads
   * from the beginning.
   */
  read(start: Start, types: readonly string[], limitBytes: number): Promise<Stretch>
}

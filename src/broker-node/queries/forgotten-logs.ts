import { Block } from '../../protocol/block.js'
import { type Gap, logIdOf, type Place } from '../../protocol/position.js'
import type { Log } from '../../storage/log.js'
import type { Change, Store } from '../../storage/store.js'
import { jsonChange, scanJson } from '../../storage/stored-json.js'
import type { Bookmark } from './stored.js'

const PREFIX = 'queries/forgotten/'

/**
 * The logs that are gone for good, while some query's stored bookmark may still be in one. A running query hears of that
 * through its subscriptions. One that starts from such a bookmark would wait for the log for ever.
 */
export class ForgottenLogs {
  /** The last position that was heard of in each, by its id. */
  private readonly ends = new Map<string, number>()

  constructor(private readonly log: Log) {}

  async load(store: Store): Promise<void> {
    for await (const [id, end] of scanJson<number>(store, PREFIX)) this.ends.set(id, end)
  }

  /** `bookmarks` are all that the queries have stored. Logs that none of them is in any longer are let go. */
  async add(name: string, end: Place | undefined, bookmarks: readonly Bookmark[]): Promise<void> {
    const inUse = new Set(bookmarks.map(idOf))
    const changes = [...this.ends.keys()].filter((id) => !inUse.has(id)).map((id) => this.remove(id))
    const places = bookmarks.flatMap(({ log, place }) => (log === name && place ? [place] : []))
    for (const { epoch, position } of end ? [...places, end] : places) {
      const id = logIdOf(epoch)
      if (position <= (this.ends.get(id) ?? -1)) continue
      this.ends.set(id, position)
      changes.push(jsonChange(PREFIX + id, position))
    }
    if (changes.length > 0) await this.log.append(Block.empty, changes)
  }

  /** The log is in reach, so it has come back if it was forgotten. */
  async found(id: string): Promise<void> {
    if (this.ends.has(id)) await this.log.append(Block.empty, [this.remove(id)])
  }

  readonly holds = (bookmark: Bookmark): boolean => this.ends.has(idOf(bookmark))

  /** What is known to have lain past a bookmark in such a log. */
  gapAfter(bookmark: Bookmark): Gap | undefined {
    const to = this.ends.get(idOf(bookmark))
    if (to === undefined || to <= bookmark.place!.position) return undefined
    return { source: bookmark.log, from: bookmark.place!.position + 1, to, reason: 'forgotten', stamp: this.log.now() }
  }

  private remove(id: string): Change {
    this.ends.delete(id)
    return [PREFIX + id, undefined]
  }
}

const idOf = ({ place }: Bookmark): string => (place ? logIdOf(place.epoch) : '')

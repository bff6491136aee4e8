import type { Place } from '../protocol/position.js'
import { type Bookmark, cursorText } from './cursor-text.js'

/** A place in a log, and when it was heard. Of a subscription's own place and the shared one, the later is right. */
export interface Heard {
  log: string
  place: Place
  order: number
}

/** Where a delivery starts. */
export interface Onset {
  log: string
  /** Where to go on from so as to get the delivery again. Undefined where the subscription had no place yet. */
  from: Place | undefined
}

export interface CursorSource {
  /** With the places that the client has heard of, which may be past events that the reader has not got to. */
  heard(): Bookmark
  unread(): Onset[]
}

/** How far a subscription's reader has got. It is made only for a reader that asks. */
export class ReadCursor {
  private readonly source: CursorSource
  private times!: Omit<Bookmark, 'cursor'>
  private places!: Map<string, Place>
  /** Looking through the unread deliveries takes long when there are many, so it is done once for so many takes. */
  private takesLeft = 0
  private prefix: string | undefined

  constructor(source: CursorSource) {
    this.source = source
  }

  taken({ log, place }: Heard): void {
    this.prefix = undefined
    if (this.takesLeft-- > 0) this.places.set(log, place)
  }

  /** As of a position within the delivery that was taken last. */
  within({ log, place }: Heard, position: number): string {
    if (this.prefix === undefined) {
      const { cursor, ...times } = this.bookmark()
      const others = cursor.filter(([other]) => other !== log)
      this.prefix = cursorText({ ...times, cursor: [...others, [log, { epoch: place.epoch, position: 0 }]] }).slice(
        0,
        -1,
      )
    }
    return this.prefix + position
  }

  /** As of the end of that delivery. */
  atEnd(): string {
    return cursorText(this.bookmark())
  }

  private bookmark(): Bookmark {
    if (this.takesLeft <= 0) {
      const { cursor, ...times } = this.source.heard()
      const unread = this.source.unread()
      this.times = times
      this.places = new Map(cursor)
      for (const { log, from } of unread.toReversed()) {
        if (from) this.places.set(log, from)
        else this.places.delete(log)
      }
      this.takesLeft = unread.length
    }
    return { ...this.times, cursor: [...this.places] }
  }
}

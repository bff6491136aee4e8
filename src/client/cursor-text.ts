import { CovercastError } from '../protocol/errors.js'
import type { Cursor } from '../protocol/position.js'

/** All that it takes to go on with a subscription. The times say where to start in a log that it does not list. */
export interface Bookmark {
  startedAt: number
  since: number | undefined
  cursor: Cursor
}

const TIMES = /^(\d{1,16})(?:-(\d{1,16}))?$/
const PLACE = /^([^:]{1,1200}):([^:]{1,100}):(\d{1,15})$/

/** As `started[-since],log:epoch:position,…`, which is safe in a header. It ends with the last place's position. */
export function cursorText({ startedAt, since, cursor }: Bookmark): string {
  const times = [startedAt, ...(since === undefined ? [] : [since])].map(Math.floor).join('-')
  const places = cursor.map(([log, { epoch, position }]) => `${encodeURIComponent(log)}:${epoch}:${position}`)
  return [times, ...places].join(',')
}

export function parseCursor(text: string): Bookmark {
  try {
    const [times, ...places] = text.split(',')
    const [, startedAt, since] = TIMES.exec(times!)!
    const cursor = places.map((place): Cursor[number] => {
      const [, log, epoch, position] = PLACE.exec(place)!
      return [decodeURIComponent(log!), { epoch: epoch!, position: Number(position) }]
    })
    return { startedAt: Number(startedAt), since: since === undefined ? undefined : Number(since), cursor }
  } catch {
    throw new CovercastError('bad_request', 'That is not a cursor. Pass on, unchanged, one that a subscription gave.')
  }
}

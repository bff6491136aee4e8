import type { KeyedOperator } from '../operator.js'
import type { Row } from '../row.js'
import { runningForm, savedForm } from './encoding.js'
import type { Queue } from './queue.js'
import type { Arrival, Happening, Timeline } from './timeline.js'

// Stored as lists, since the names of the fields would be most of a small key's record.

export const packRow = ({ data, marks, timeMs, type, subject, source, id }: Row) =>
  [data, marks, timeMs, type, subject, source, id] as const

export type PackedRow = ReturnType<typeof packRow>

export function unpackRow([data, marks, timeMs, type, subject, source, id]: PackedRow): Row {
  return { data, marks, timeMs, type, subject, source, id }
}

const packArrival = ({ row, input, timeMs, stamp, latenessMs }: Arrival) =>
  [packRow(row), input, timeMs, stamp, latenessMs] as const

type PackedArrival = ReturnType<typeof packArrival>

function unpackArrival([row, input, timeMs, stamp, latenessMs]: PackedArrival): Arrival {
  return { row: unpackRow(row), input, timeMs, stamp, latenessMs }
}

const packQueue = ({ items, head }: Queue<Arrival>) => items.slice(head).map((arrival) => packArrival(arrival!))
const unpackQueue = (packed: PackedArrival[]): Queue<Arrival> => ({ items: packed.map(unpackArrival), head: 0 })

export function packTimeline(timeline: Timeline, operator: KeyedOperator) {
  const { greatestMs, baseMs, movedStamp, lastStamp, floorMs, checkpoint, presumedMs, revisedMs, held } = timeline
  return [
    [greatestMs, baseMs, movedStamp, lastStamp, floorMs, presumedMs, revisedMs],
    savedForm(operator, timeline.state),
    held && packQueue(held),
    packQueue(timeline.pending),
    checkpoint,
    timeline.owesRevision,
    timeline.isPartial,
  ] as const
}

export type PackedTimeline = ReturnType<typeof packTimeline>

export function unpackTimeline(packed: PackedTimeline, operator: KeyedOperator): Timeline {
  const [times, state, held, pending, checkpoint, owesRevision, isPartial] = packed
  const [greatestMs, baseMs, movedStamp, lastStamp, floorMs, presumedMs, revisedMs] = times
  return {
    greatestMs,
    baseMs,
    movedStamp,
    state: runningForm(operator, state),
    held: held && unpackQueue(held),
    pending: unpackQueue(pending),
    lastStamp,
    floorMs,
    checkpoint,
    presumedMs,
    revisedMs,
    owesRevision,
    isPartial,
  }
}

type Other = Exclude<Happening, Arrival>

export const packHappening = (happening: Happening): PackedArrival | Other =>
  'row' in happening ? packArrival(happening) : happening

export const unpackHappening = (packed: PackedArrival | Other): Happening =>
  'length' in packed ? unpackArrival(packed) : packed

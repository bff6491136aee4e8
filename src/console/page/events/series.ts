import type { TailEvent } from './tail.js'

const FIELDS_LIMIT = 200
const DEPTH_LIMIT = 6
const SAMPLED_EVENTS = 200
const LONE_MARGIN_MS = 5000
export const SERIES_LIMIT = 8
const ENVELOPE_FIELDS = ['$type', '$source', '$subject']
const NUMERIC = /^[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?$/i
const PLAIN_NAME = /^[\p{L}_][\p{L}\p{N}_]*$/u
/** Charts of these are straight lines, so they are not chosen first. */
const TIME_OR_ID = /^(?:ts|id|seq|time|timestamp)$|_(?:id|at|ts)$/i

type Fields = Map<string, number | string>

const flattened = new WeakMap<TailEvent, Fields>()

/** The numbers and texts in an event, by their paths as a filter would write them. */
function fieldsOf(event: TailEvent): Fields {
  let fields = flattened.get(event)
  if (fields) return fields
  fields = new Map()
  gather(JSON.parse(event.json), '', 0, fields)
  fields.set('$type', event.type).set('$source', event.source)
  if (event.subject !== undefined) fields.set('$subject', event.subject)
  flattened.set(event, fields)
  return fields
}

function gather(value: unknown, path: string, depth: number, fields: Fields): void {
  if (typeof value === 'number' || typeof value === 'string') fields.set(path || '$data', value)
  if (typeof value !== 'object' || value === null || depth === DEPTH_LIMIT) return
  for (const [name, inner] of Object.entries(value)) {
    if (fields.size >= FIELDS_LIMIT) return
    const step = Array.isArray(value) ? `[${name}]` : `${path && '.'}${PLAIN_NAME.test(name) ? name : `"${name}"`}`
    gather(inner, path + step, depth + 1, fields)
  }
}

/** Devices quote their numbers. */
function numberOf(value: number | string | undefined): number | undefined {
  const number = typeof value === 'string' && NUMERIC.test(value) ? Number(value) : value
  return typeof number === 'number' && Number.isFinite(number) ? number : undefined
}

/** The fields of the latest events that can be charted, likeliest first, and those that can tell lines apart. */
export function chartable(events: readonly TailEvent[]): { numbers: string[]; labels: string[] } {
  const numbers = new Set<string>()
  const labels = new Set<string>()
  for (const event of events.slice(-SAMPLED_EVENTS)) {
    for (const [path, value] of fieldsOf(event)) {
      if (ENVELOPE_FIELDS.includes(path) || numbers.size + labels.size >= FIELDS_LIMIT) continue
      ;(numberOf(value) === undefined ? labels : numbers).add(path)
    }
  }
  return {
    numbers: [...numbers].sort((a, b) => Number(TIME_OR_ID.test(a)) - Number(TIME_OR_ID.test(b))),
    labels: [...labels, ...ENVELOPE_FIELDS],
  }
}

export interface Series {
  names: string[]
  /** How many more lines there would be. */
  omitted: number
  /** Times in seconds, and then each line's values. */
  data: [number[], ...(number | null)[][]]
}

/** Every event is a point, even where a whole batch has one time, so that no spike is hidden. */
export function seriesOf(events: readonly TailEvent[], field: string, splitBy: string): Series {
  const points: { name: string; timeMs: number; value: number | null }[] = []
  for (const event of events) {
    const fields = fieldsOf(event)
    const value = numberOf(fields.get(field))
    if (value === undefined || !Number.isFinite(event.timeMs)) continue
    points.push({ name: splitBy ? String(fields.get(splitBy) ?? 'null') : field, timeMs: event.timeMs, value })
  }
  const all = [...new Set(points.map(({ name }) => name))].sort()
  const names = all.slice(0, SERIES_LIMIT)
  const shown = points.filter(({ name }) => names.includes(name)).sort((a, b) => a.timeMs - b.timeMs)
  const [first] = shown
  // Given one time alone, the chart would make its axis years long.
  if (first && first.timeMs === shown.at(-1)!.timeMs) {
    shown.unshift({ ...first, timeMs: first.timeMs - LONE_MARGIN_MS, value: null })
    shown.push({ ...first, timeMs: first.timeMs + LONE_MARGIN_MS, value: null })
  }
  const values = names.map((line) => shown.map(({ name, value }) => (name === line ? value : null)))
  return { names, omitted: all.length - names.length, data: [shown.map(({ timeMs }) => timeMs / 1000), ...values] }
}

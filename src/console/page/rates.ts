/** A rate is taken over about this long, so that events which come in bursts do not make it jump. */
const SPAN_MS = 4000

interface Reading {
  total: number
  atMs: number
}

/** Turns counters into rates a second. */
export class Rates {
  private earlier = new Map<string, Reading[]>()
  private current = new Map<string, Reading[]>()

  /** Undefined for a new counter, or one that has started again. */
  of(key: string, total: number, atMs: number): number | undefined {
    const known = this.earlier.get(key) ?? []
    const last = known.at(-1)
    const goesOn = last !== undefined && total >= last.total && atMs > last.atMs
    const readings = goesOn ? known.filter((reading) => reading === last || reading.atMs >= atMs - SPAN_MS) : []
    this.current.set(key, [...readings, { total, atMs }])
    const [first] = readings
    return first && (1000 * (total - first.total)) / (atMs - first.atMs)
  }

  /** Ends a round of readings, and forgets the counters that were not read in it. */
  endRound(): void {
    this.earlier = this.current
    this.current = new Map()
  }
}

export function sum(values: readonly (number | undefined)[]): number | undefined {
  return values.reduce((total, value) => (value === undefined ? total : (total ?? 0) + value), undefined)
}

import { QueryLimitError, QueryRunError } from '../errors.js'
import { type Emit, justAfter, type KeyedOperator } from '../operator.js'
import { resultDelayMs, slowFeeders } from '../plan/delay.js'
import type { KeyedNode } from '../plan/node.js'
import { DELETED, EARLY, type Row, resultRow } from '../row.js'
import { encode, savedForm } from './encoding.js'
import { newQueue, peek, type Queue, take } from './queue.js'
import { Reordering, type TimedRow } from './reordering.js'
import { type Timer, Timers } from './timers.js'
import { type Shelve, WholeSort } from './whole-sort.js'
import { keyReader, type Reject, type Stage, unreadableTime } from './wiring.js'

const KEYS_SAMPLED = 32
/** Idle keys are dropped when the keys have doubled, which costs less than making one again for each of its rows. */
const FIRST_SWEEP_KEYS = 1024

/** A stage that was taking rows as they came met one out of time order. The run starts again, and that stage sorts. */
export class OutOfOrder extends Error {
  constructor(readonly stage: FileStage) {
    super('A row is out of time order')
  }
}

interface Key extends Timer {
  readonly text: string
  readonly state: unknown
}

interface Lane {
  readonly input: number
  readonly types: readonly string[]
  readonly keyOf: (row: Row) => string
  readonly queue: Queue<TimedRow>
  /** Comes before the queue, unless rows are expected in time order. */
  reordering: Reordering | undefined
  /** Takes its place if all rows are to be sorted, and then gives them back. */
  sort: WholeSort | undefined
  sorted: Iterator<TimedRow[], undefined> | undefined
  lastMs: number
  ended: boolean
}

/** Runs a keyed node over whole inputs, read as tables: all keys share one clock, and no row is late. */
export class FileStage implements Stage {
  private readonly operator: KeyedOperator
  private readonly lanes: Lane[] = []
  private readonly keys = new Map<string, Key>()
  private readonly timers = new Timers<Key>()
  private readonly owing: (() => number)[] = []
  private serial = 0
  private sweepAtKeys = FIRST_SWEEP_KEYS
  private clockMs = -Infinity
  private hasTimelessRows = false

  constructor(
    private readonly node: KeyedNode,
    private readonly emit: Emit,
    private readonly reject: Reject,
  ) {
    this.operator = node.operator
  }

  lane(input: number, types: readonly string[]): Emit {
    const keyed = this.node.inputs[input]!
    const slackMs = typeof keyed.time === 'string' ? undefined : resultDelayMs(keyed.node)
    const reordering =
      slackMs === undefined
        ? undefined
        : new Reordering(slackMs, () => Math.min(...this.owing.map((owedMs) => owedMs())))
    const lane: Lane = {
      input,
      types,
      keyOf: keyReader(keyed),
      queue: newQueue(),
      reordering,
      sort: undefined,
      sorted: undefined,
      lastMs: -Infinity,
      ended: false,
    }
    this.lanes.push(lane)
    const { time } = keyed
    if (typeof time === 'string') {
      return (row) => {
        if (!(row.marks & EARLY)) this.accept(lane, row, time === 'table' ? -Infinity : 0)
      }
    }
    return (row) => {
      if (row.marks & (EARLY | DELETED)) return
      const timeMs = time.read(row)
      if (timeMs === null && !time.isEnvelope) return this.reject(row, unreadableTime(time.label))
      if (timeMs === null) this.hasTimelessRows = true
      this.accept(lane, row, timeMs ?? 0)
    }
  }

  /** Has its rows kept back for as long as an earlier stage may still bring a slow result that goes before them. */
  awaitSlowResults(stages: readonly FileStage[]): void {
    for (const { feeder, byEnd } of slowFeeders(this.node)) {
      for (const stage of stages) if (stage.node === feeder) this.owing.push(() => stage.owedMs(byEnd))
    }
  }

  private owedMs(byEnd: boolean): number {
    let earliest = Infinity
    for (const { state } of this.keys.values()) earliest = Math.min(earliest, this.operator.owedMs!(state, byEnd))
    return earliest
  }

  /** From now on, holds every row until its input ends, and then sorts. */
  sortAll(shelve: Shelve | undefined): void {
    for (const lane of this.lanes) lane.sort = new WholeSort(shelve)
  }

  /** The types without whose next rows this stage cannot go on. */
  awaited(): string[] {
    if (this.lanes.length < 2) return []
    return this.lanes.flatMap((lane) => (lane.ended || peek(lane.queue) ? [] : lane.types))
  }

  /** To be called on each stage in turn, whenever one more type has been read to its end, and again while it returns true. */
  typesEnded(ended: ReadonlySet<string>): boolean {
    const { lanes } = this
    const isRead = (lane: Lane) => lane.types.every((type) => ended.has(type))
    const sorts = lanes[0]!.sort !== undefined
    if (lanes.every((lane) => lane.ended) || (sorts && !lanes.every(isRead))) return false
    for (const lane of lanes) {
      if (lane.sort) this.refill(lane, lane.sort)
      else lane.ended = isRead(lane)
      if (lane.ended && lane.reordering) this.enqueue(lane, lane.reordering.rest())
    }
    this.merge()
    if (!lanes.every((lane) => lane.ended)) return sorts
    this.finish()
    return false
  }

  private refill(lane: Lane, sort: WholeSort): void {
    if (peek(lane.queue)) return
    lane.sorted ??= sort.sorted()
    const rows = lane.sorted.next().value
    if (rows) this.enqueue(lane, rows)
    else lane.ended = true
  }

  get keyCount(): number {
    return this.keys.size
  }

  /** Estimated from a few keys. */
  measureBytes(): number {
    let bytes = 0
    let sampled = 0
    for (const { text, state } of this.keys.values()) {
      bytes += text.length + encode(savedForm(this.operator, state)).length
      if (++sampled === KEYS_SAMPLED) break
    }
    return sampled === 0 ? 0 : (bytes / sampled) * this.keys.size
  }

  private accept(lane: Lane, row: Row, timeMs: number): void {
    if (timeMs < lane.lastMs) throw new OutOfOrder(this)
    if (lane.sort) {
      lane.sort.add({ row, timeMs })
      return
    }
    if (!lane.reordering && this.lanes.length === 1) {
      lane.lastMs = timeMs
      this.process(lane, row, timeMs)
      return
    }
    const ordered = lane.reordering ? lane.reordering.add({ row, timeMs }) : [{ row, timeMs }]
    if (!ordered) return
    this.enqueue(lane, ordered)
    this.merge()
  }

  private enqueue(lane: Lane, ordered: readonly TimedRow[]): void {
    for (const each of ordered) {
      lane.queue.items.push(each)
      lane.lastMs = each.timeMs
    }
  }

  /** Takes rows in time order, ties by lane, for as long as no lane could still bring an earlier one. */
  private merge(): void {
    for (;;) {
      let earliest: Lane | undefined
      let earliestMs = Infinity
      for (const lane of this.lanes) {
        const timeMs = peek(lane.queue)?.timeMs ?? (lane.ended ? Infinity : lane.lastMs)
        if (timeMs >= earliestMs) continue
        earliest = lane
        earliestMs = timeMs
      }
      if (!earliest || !peek(earliest.queue)) return
      const { row } = take(earliest.queue)
      try {
        this.process(earliest, row, earliestMs)
      } catch (error) {
        this.reject(row, error)
      }
    }
  }

  private process(lane: Lane, row: Row, orderMs: number): void {
    const timeMs = orderMs === -Infinity ? 0 : orderMs
    const { operator } = this
    const text = lane.keyOf(row)
    this.clockMs = timeMs
    if (this.timers.firstDue <= timeMs) this.fireUpTo(timeMs)
    const key = this.keys.get(text) ?? this.open(text, lane, row)
    try {
      operator.row(key.state, row, timeMs, lane.input, this.emit)
    } finally {
      this.schedule(key)
    }
    if (this.hasTimelessRows && key.due > justAfter(0) && key.due < Infinity) {
      throw new QueryRunError(
        `rows from a file have no $time, and "${this.node.label}" needs one. Name the time column in the query, as in ORDER BY ts, or give it to "covercast run" as --time ts`,
      )
    }
  }

  private open(text: string, lane: Lane, row: Row): Key {
    if (this.keys.size >= this.sweepAtKeys) this.dropIdleKeys()
    const values = this.node.inputs[lane.input]!.key.map((part) => part(row))
    const key = { due: Infinity, slot: -1, serial: this.serial++, text, state: this.operator.create(values) }
    this.keys.set(text, key)
    return key
  }

  /** A deadline that has moved later leaves its timer where it is, to be moved when it fires: most rows then cost no heap work. */
  private schedule(key: Key): void {
    const deadline = this.operator.deadline(key.state)
    if (deadline < key.due) this.timers.set(key, deadline)
  }

  private dropIdleKeys(): void {
    for (const key of this.keys.values()) {
      if (this.operator.deadline(key.state) < Infinity || !this.operator.isIdle(key.state)) continue
      this.timers.set(key, Infinity)
      this.keys.delete(key.text)
    }
    this.sweepAtKeys = Math.max(FIRST_SWEEP_KEYS, 2 * this.keys.size)
  }

  private fireUpTo(clockMs: number): void {
    const { operator, timers } = this
    for (let key = timers.first; key && key.due <= clockMs; key = timers.first) {
      const { due } = key
      try {
        if (operator.deadline(key.state) <= due) operator.advance(key.state, due, this.emit)
      } catch (error) {
        this.reject(resultRow({ key: key.text }, due), error)
      }
      const next = operator.deadline(key.state)
      if (next <= due) throw new QueryLimitError(`"${this.node.label}" cannot get past a deadline of key ${key.text}`)
      timers.set(key, next)
    }
  }

  private finish(): void {
    this.fireUpTo(justAfter(this.clockMs))
    const results: Row[] = []
    const answersNoRows = this.operator === this.node.finalOperator && this.node.inputs[0]!.key.length === 0
    if (answersNoRows && this.keys.size === 0) this.open('', this.lanes[0]!, resultRow(null, 0))
    const collect = (row: Row) => void results.push(row)
    for (const { text, state } of this.keys.values()) {
      try {
        this.operator.finish(state, collect)
      } catch (error) {
        this.reject(resultRow({ key: text }, this.clockMs), error)
      }
    }
    this.keys.clear()
    for (const row of inTimeOrder(results)) this.emit(row)
  }
}

export const inTimeOrder = (rows: Row[]): Row[] => rows.sort((a, b) => (a.timeMs ?? 0) - (b.timeMs ?? 0))

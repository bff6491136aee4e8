import type { Value } from '../../filters/values.js'
import type { AggregateGroup, States } from '../aggregates/group.js'
import { type Sliding, slidingOf } from '../aggregates/sliding.js'
import { newQueue, peek, type Queue, take } from '../runtime/queue.js'
import type { Grid } from './grid.js'

/**
 * A key's open windows. A pane is the stretch between two neighbouring boundaries, so all its rows are in the same
 * windows: a row is added to one pane, and a window is merged from panes, however many windows overlap.
 */
export interface OpenWindows {
  /** The oldest open window. It holds every pane here. */
  oldest: number
  pane: States | undefined
  paneEnd: number
  /** The last window that holds `pane`. */
  paneLast: number
  /** Only where windows overlap: each full pane's last window, and each aggregate's parts. */
  full: { lasts: Queue<number>; parts: unknown[] } | undefined
}

export class Panes {
  private readonly grid: Grid
  private readonly group: AggregateGroup
  private readonly slidings: readonly Sliding[]

  constructor(grid: Grid, group: AggregateGroup) {
    this.grid = grid
    this.group = group
    this.slidings = group.aggregates.map(slidingOf)
  }

  /** Every window that ends at or before `at` must have been closed. False if `at` lies in a gap between windows. */
  add(windows: OpenWindows, at: number, inputs: readonly unknown[]): boolean {
    if (windows.pane === undefined || at >= windows.paneEnd) return this.startPane(windows, at, inputs)
    this.group.add(windows.pane, inputs, at)
    return true
  }

  /** Whether a row at `at`, though out of order, belongs to the pane being filled and to no window that has closed. */
  isOpenAt(windows: OpenWindows, at: number): boolean {
    const { grid } = this
    return windows.pane !== undefined && grid.lastAt(at) === windows.paneLast && grid.firstAt(at) === windows.oldest
  }

  holdsRows(windows: OpenWindows): boolean {
    return windows.pane !== undefined || windows.full !== undefined
  }

  /** The results of the oldest window, so far. */
  results({ pane, full }: OpenWindows): Value[] {
    const totals = full && this.slidings.map((sliding, i) => sliding.total(full.parts[i]))
    return this.group.results(
      totals && pane ? this.group.merged(totals, pane) : (totals ?? pane ?? this.group.create()),
    )
  }

  /** Gives the results of the oldest window, and moves on to the next even if a user's function fails. */
  close(windows: OpenWindows): Value[] {
    try {
      // A lone pane is its window's total as it stands, which spares a key with few rows the cost of sliding.
      if (windows.full) this.seal(windows)
      return this.results(windows)
    } finally {
      if (++windows.oldest > windows.paneLast) windows.pane = undefined
      this.evict(windows)
    }
  }

  private startPane(windows: OpenWindows, at: number, inputs: readonly unknown[]): boolean {
    const first = this.grid.firstAt(at)
    const last = this.grid.lastAt(at)
    if (first > last) return false
    const pane = this.group.add(this.group.create(), inputs, at)
    this.seal(windows)
    windows.oldest = first
    windows.pane = pane
    windows.paneEnd = Math.min(this.grid.end(first), this.grid.start(last + 1))
    windows.paneLast = last
    return true
  }

  private seal(windows: OpenWindows): void {
    const { pane } = windows
    if (!pane) return
    windows.full ??= { lasts: newQueue(), parts: this.slidings.map((sliding) => sliding.create()) }
    const { lasts, parts } = windows.full
    for (let i = 0; i < parts.length; i++) this.slidings[i]!.push(parts[i], pane[i])
    lasts.items.push(windows.paneLast)
    windows.pane = undefined
  }

  private evict(windows: OpenWindows): void {
    if (!windows.full) return
    const { lasts, parts } = windows.full
    if (lasts.items.at(-1)! < windows.oldest) {
      windows.full = undefined
      return
    }
    for (; peek(lasts)! < windows.oldest; take(lasts)) {
      for (let i = 0; i < parts.length; i++) this.slidings[i]!.evict(parts[i])
    }
  }
}

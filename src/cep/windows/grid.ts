import { fromWallClock, UNIT_MS, zoneOffsetMs } from '../../protocol/time.js'

/** Numbered windows `[start, end)` along a line of times, or of row numbers. */
export interface Grid {
  readonly overlaps: boolean
  start(window: number): number
  end(window: number): number
  /** The first window that ends after `at`. Where windows leave gaps, it may start after `at` too. */
  firstAt(at: number): number
  /** The last window that starts at or before `at`. */
  lastAt(at: number): number
}

export function evenGrid(slide: number, size: number, offset: number): Grid {
  return {
    overlaps: size > slide,
    start: (window) => window * slide + offset,
    end: (window) => window * slide + offset + size,
    firstAt: (at) => Math.floor((at - offset - size) / slide) + 1,
    lastAt: (at) => Math.floor((at - offset) / slide),
  }
}

/** Windows that slide by whole days follow the clocks of `zone`, so that some days have 23 or 25 hours. */
export function timeGrid(slideMs: number, sizeMs: number, offsetMs: number, zone: string): Grid {
  const wall = evenGrid(slideMs, sizeMs, offsetMs)
  if (zone === 'UTC' || slideMs % UNIT_MS.day !== 0) return wall
  const start = (window: number) => fromWallClock(wall.start(window), zone)
  const end = (window: number) => fromWallClock(wall.end(window), zone)
  const wallTime = (ms: number) => ms + zoneOffsetMs(ms, zone)
  return {
    overlaps: wall.overlaps,
    start,
    end,
    firstAt: (ms) => firstAfter(ms, end, wall.firstAt(wallTime(ms))),
    lastAt: (ms) => firstAfter(ms, start, wall.lastAt(wallTime(ms))) - 1,
  }
}

/** The wall clock gives only a guess, because it runs twice through one hour each autumn. */
function firstAfter(ms: number, boundary: (window: number) => number, guess: number): number {
  let window = guess
  while (boundary(window - 1) > ms) window--
  while (boundary(window) <= ms) window++
  return window
}

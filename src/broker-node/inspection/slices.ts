import { type Clock, giveWay } from '../../protocol/clock.js'

const SLICE_MS = 2

/** Visits items until `visit` returns false, giving way to the broker's own work every few milliseconds. */
export async function inSlices<Item>(
  clock: Clock,
  items: Iterable<Item>,
  visit: (item: Item) => boolean | undefined,
): Promise<void> {
  let untilMs = clock.monotonic() + SLICE_MS
  for (const item of items) {
    if (visit(item) === false) return
    if (clock.monotonic() < untilMs) continue
    await giveWay(clock)
    untilMs = clock.monotonic() + SLICE_MS
  }
}

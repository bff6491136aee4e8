import type { Slot } from './probe.js'

const OFFSET_BITS = 16
const MAX_PAGE_LENGTH = 2 ** OFFSET_BITS
const FIRST_PAGE_LENGTH = 512

export const offsetOf = (address: number): number => address & (MAX_PAGE_LENGTH - 1)

/**
 * Memory for the box trees of one index: blocks of doubles in large pages. A tree node is then one run of memory,
 * where an object would be three, and the collector has nothing to trace. Matching is bound by cache misses.
 */
export class Slab {
  private readonly pages: Float64Array[] = []
  private usedInLastPage = 0
  /** For each length, the first of a list of freed blocks. Each holds the address of the next, or -1. */
  private readonly freed = new Map<number, number>()
  /** Blocks refer to slots by their place here. */
  readonly slots: (Slot | undefined)[] = []
  private readonly freedSlots: number[] = []

  pageOf(address: number): Float64Array {
    return this.pages[address >> OFFSET_BITS]!
  }

  allocate(length: number): number {
    const reused = this.freed.get(length) ?? -1
    if (reused >= 0) {
      this.freed.set(length, this.pageOf(reused)[offsetOf(reused)]! | 0)
      return reused
    }
    if (this.usedInLastPage + length > (this.pages.at(-1)?.length ?? 0)) {
      this.pages.push(new Float64Array(Math.min(FIRST_PAGE_LENGTH * 2 ** this.pages.length, MAX_PAGE_LENGTH)))
      this.usedInLastPage = 0
    }
    this.usedInLastPage += length
    return ((this.pages.length - 1) << OFFSET_BITS) + this.usedInLastPage - length
  }

  free(address: number, length: number): void {
    this.pageOf(address)[offsetOf(address)] = this.freed.get(length) ?? -1
    this.freed.set(length, address)
  }

  keep(slot: Slot): number {
    const place = this.freedSlots.pop() ?? this.slots.length
    this.slots[place] = slot
    return place
  }

  release(place: number): void {
    this.slots[place] = undefined
    this.freedSlots.push(place)
  }
}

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
  /** Where the next block of each kind goes, and how much room is left there. */
  private readonly regions = { fork: { address: 0, room: 0, pages: 0 }, leaf: { address: 0, room: 0, pages: 0 } }
  /** For each length, the first of a list of freed blocks. Each holds the address of the next, or -1. */
  private readonly freed = new Map<number, number>()
  /** Blocks refer to slots by their place here. */
  readonly slots: (Slot | undefined)[] = []
  private readonly freedSlots: number[] = []

  pageOf(address: number): Float64Array {
    return this.pages[address >> OFFSET_BITS]!
  }

  /** Forks are read far more often than leaves, and stay in the cache better if they are kept together. */
  allocate(length: number, kind: 'fork' | 'leaf'): number {
    const reused = this.freed.get(length) ?? -1
    if (reused >= 0) {
      this.freed.set(length, this.pageOf(reused)[offsetOf(reused)]! | 0)
      return reused
    }
    const region = this.regions[kind]
    if (region.room < length) {
      region.address = this.pages.length << OFFSET_BITS
      region.room = Math.min(FIRST_PAGE_LENGTH * 2 ** region.pages++, MAX_PAGE_LENGTH)
      this.pages.push(new Float64Array(region.room))
    }
    region.address += length
    region.room -= length
    return region.address - length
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

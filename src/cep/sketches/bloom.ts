import { highBits, lowBits } from './hash.js'

/** Two generations at 12 bits a value and 8 probes are each wrong 0.31% of the time when full: under 1% together. */
const BITS_PER_VALUE = 12
const PROBES = 8
/** Most keys see few values, and a short list of hashes takes less room than the bits. */
const LISTED_UP_TO = 64

/**
 * Remembers at least the latest `capacity` distinct values. One filter would fill up and answer yes to everything,
 * so when the current one is full it becomes the previous one, and the one before is forgotten.
 */
export interface BloomFilter {
  current: Generation
  previous: Generation
  /** Distinct values in `current`. */
  count: number
}

type Generation = number[] | Uint8Array

export const emptyBloomFilter = (): BloomFilter => ({ current: [], previous: [], count: 0 })

/** Adds the hash, and tells whether it was probably there already. */
export function remember(filter: BloomFilter, hash: number, capacity: number): boolean {
  if (holds(filter.current, hash)) return true
  const seen = holds(filter.previous, hash)
  if (filter.count === capacity) {
    filter.previous = filter.current
    filter.current = []
    filter.count = 0
  }
  filter.current = insert(filter.current, hash, capacity)
  filter.count++
  return seen
}

function holds(generation: Generation, hash: number): boolean {
  if (Array.isArray(generation)) return generation.includes(hash)
  for (let probe = 0; probe < PROBES; probe++) {
    const bit = bitOf(hash, probe, generation)
    if ((generation[bit >>> 3]! & (1 << (bit & 7))) === 0) return false
  }
  return true
}

function insert(generation: Generation, hash: number, capacity: number): Generation {
  if (!Array.isArray(generation)) return setBits(generation, hash)
  if (generation.push(hash) <= LISTED_UP_TO) return generation
  return generation.reduce(setBits, new Uint8Array(Math.ceil((capacity * BITS_PER_VALUE) / 8)))
}

function setBits(bits: Uint8Array, hash: number): Uint8Array {
  for (let probe = 0; probe < PROBES; probe++) {
    const bit = bitOf(hash, probe, bits)
    bits[bit >>> 3]! |= 1 << (bit & 7)
  }
  return bits
}

function bitOf(hash: number, probe: number, bits: Uint8Array): number {
  const word = (lowBits(hash) + Math.imul(probe, Math.imul(highBits(hash), 0x9e3779b1))) >>> 0
  return Math.floor((word / 2 ** 32) * bits.length * 8)
}

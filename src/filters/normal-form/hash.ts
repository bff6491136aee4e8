import type { Point } from './intervals.js'

export const HASH_BITS = 30

const double = new Float64Array(1)
const halves = new Int32Array(double.buffer)

/** Takes one more character, or 32 bits of a number, into a hash in the making. */
export const absorb = (state: number, unit: number): number => (Math.imul(state ^ unit, 0x01000193) + 1) | 0

/** Mixes the bits, and keeps few enough for V8 to hold without allocating. */
export function finishHash(state: number): number {
  const mixed = Math.imul(state ^ (state >>> 16), 0x85ebca6b)
  return Math.imul(mixed ^ (mixed >>> 13), 0xc2b2ae35) >>> (32 - HASH_BITS)
}

/** It only narrows searches: nothing takes equal hashes for equal values. */
export function hashOf(point: Point, seed = 0): number {
  let state = seed
  if (typeof point === 'string') {
    for (let at = 0; at < point.length; at++) state = absorb(state, point.charCodeAt(at))
  } else {
    // Adding zero turns -0 into 0. Big integers that round to one double differ in their low bits.
    double[0] = Number(point) + 0
    state = absorb(absorb(state, halves[0]!), halves[1]!)
    if (typeof point === 'bigint') state = absorb(state, Number(BigInt.asIntN(32, point)))
  }
  return finishHash(state)
}

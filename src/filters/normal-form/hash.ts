import type { Point } from './intervals.js'

const double = new Float64Array(1)
const halves = new Int32Array(double.buffer)

/** A well-mixed 30-bit hash, which V8 holds without allocating. It only narrows searches: nothing trusts it. */
export function hashOf(point: Point, seed = 0): number {
  let hash = seed
  if (typeof point === 'string') {
    for (let at = 0; at < point.length; at++) hash = Math.imul(hash ^ point.charCodeAt(at), 0x01000193)
  } else {
    // Adding zero turns -0 into 0.
    double[0] = Number(point) + 0
    hash = Math.imul(hash ^ halves[0]!, 0x01000193) ^ halves[1]!
  }
  hash = Math.imul(hash ^ (hash >>> 16), 0x85ebca6b)
  return Math.imul(hash ^ (hash >>> 13), 0xc2b2ae35) >>> 2
}

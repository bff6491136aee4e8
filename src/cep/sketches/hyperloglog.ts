import { highBits, lowBits } from './hash.js'

const REGISTERS = 4096
const MAX_RANK = 33
/** Most groups are small, and a few hashes take less room than the registers and count exactly. */
const EXACT_UP_TO = 128

/** Counts distinct hashes in 4 KB, with a standard error of 1.04 / √4096 = 1.6%. */
export type HyperLogLog = number[] | Registers

interface Registers {
  ranks: Uint8Array
  /** How many registers hold each rank, so that an estimate need not read them all. */
  histogram: number[]
}

export function addHash(sketch: HyperLogLog, hash: number): HyperLogLog {
  if (!Array.isArray(sketch)) {
    raise(sketch, highBits(hash) % REGISTERS, Math.clz32(lowBits(hash)) + 1)
    return sketch
  }
  if (sketch.includes(hash)) return sketch
  sketch.push(hash)
  return sketch.length > EXACT_UP_TO ? toRegisters(sketch) : sketch
}

export function unite(sketch: HyperLogLog, other: HyperLogLog): HyperLogLog {
  if (Array.isArray(other)) return other.reduce(addHash, sketch)
  const united = Array.isArray(sketch) ? toRegisters(sketch) : sketch
  for (let register = 0; register < REGISTERS; register++) raise(united, register, other.ranks[register]!)
  return united
}

export function copyHyperLogLog(sketch: HyperLogLog): HyperLogLog {
  if (Array.isArray(sketch)) return sketch.slice()
  return { ranks: sketch.ranks.slice(), histogram: sketch.histogram.slice() }
}

/** Ertl's improved estimator, which needs no table of corrections for small counts. */
export function estimateDistinct(sketch: HyperLogLog): number {
  if (Array.isArray(sketch)) return sketch.length
  let harmonic = 0
  for (let rank = MAX_RANK; rank > 0; rank--) harmonic = (harmonic + sketch.histogram[rank]!) / 2
  harmonic += REGISTERS * sigma(sketch.histogram[0]! / REGISTERS)
  return Math.round(REGISTERS ** 2 / (2 * Math.LN2 * harmonic))
}

function sigma(emptyShare: number): number {
  let sum = emptyShare
  for (let power = emptyShare ** 2, weight = 1; power * weight > Number.EPSILON; power **= 2, weight *= 2) {
    sum += power * weight
  }
  return sum
}

function toRegisters(hashes: number[]): Registers {
  const histogram = Array.from({ length: MAX_RANK + 1 }, (_, rank) => (rank === 0 ? REGISTERS : 0))
  const registers = { ranks: new Uint8Array(REGISTERS), histogram }
  for (const hash of hashes) addHash(registers, hash)
  return registers
}

function raise({ ranks, histogram }: Registers, register: number, rank: number): void {
  const held = ranks[register]!
  if (rank <= held) return
  ranks[register] = rank
  histogram[held]!--
  histogram[rank]!++
}

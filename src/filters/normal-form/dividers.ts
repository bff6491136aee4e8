const bits = new DataView(new ArrayBuffer(16))

/** The next double above `value`. */
export function nextUp(value: number): number {
  if (value === Infinity) return value
  if (value === 0) return Number.MIN_VALUE
  bits.setFloat64(0, value)
  bits.setBigInt64(0, bits.getBigInt64(0) + (value > 0 ? 1n : -1n))
  return bits.getFloat64(0)
}

export const nextDown = (value: number): number => 0 - nextUp(-value)

/** `high`, with all its bits cleared below the first in which it differs from `low`. */
const roundDownTowards = (low: number, high: number) => high & (-1 << (31 - Math.clz32(low ^ high)))

/**
 * The roundest number, in binary, that is above `low` and at most `high`. Trees that split there have a shape that
 * does not depend on the order of insertion, so they never need rebalancing.
 */
export function numberDivider(low: number, high: number): number {
  if (low < 0) return high >= 0 ? 0 : nextUp(-numberDivider(-high, -low))
  bits.setFloat64(0, Math.abs(low))
  bits.setFloat64(8, high)
  if (bits.getInt32(0) === bits.getInt32(8)) bits.setInt32(12, roundDownTowards(bits.getInt32(4), bits.getInt32(12)))
  else {
    bits.setInt32(8, roundDownTowards(bits.getInt32(0), bits.getInt32(8)))
    bits.setInt32(12, 0)
  }
  return bits.getFloat64(8)
}

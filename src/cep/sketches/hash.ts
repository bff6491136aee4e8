/**
 * 52 well-mixed bits, as a whole number. Saved sketches hold these, so the function must not change.
 * Two 32-bit lanes run over the text, because JavaScript has no fast 64-bit multiply.
 */
export function hashText(text: string): number {
  let high = 0x9e3779b9
  let low = 0x7f4a7c15
  for (let i = 0; i < text.length; i++) {
    const unit = text.charCodeAt(i)
    high = Math.imul(high ^ unit, 0xcc9e2d51)
    high ^= high >>> 15
    low = Math.imul(low ^ unit, 0x1b873593)
    low ^= low >>> 13
  }
  high = avalanche(high + avalanche(low))
  return (high >>> 12) * 2 ** 32 + (avalanche(low + high) >>> 0)
}

export const highBits = (hash: number): number => Math.floor(hash / 2 ** 32)
export const lowBits = (hash: number): number => hash >>> 0

/** MurmurHash3's finaliser. */
function avalanche(word: number): number {
  const once = Math.imul(word ^ (word >>> 16), 0x85ebca6b)
  const twice = Math.imul(once ^ (once >>> 13), 0xc2b2ae35)
  return twice ^ (twice >>> 16)
}

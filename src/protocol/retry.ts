/** No wait at first, then doubling up to about a second. The spread keeps many from retrying in step. */
export function retryDelayMs(rounds: number, random: () => number): number {
  return rounds === 0 ? 0 : Math.min(1000, 12.5 * 2 ** rounds) * (0.5 + random() / 2)
}

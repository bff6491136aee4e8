/** Numbers in [0, 1) from the Park-Miller generator, so that a demo tells the same story every time. */
export function seeded(seed: number): () => number {
  let state = seed
  return () => {
    state = (state * 48_271) % 2_147_483_647
    return state / 2_147_483_647
  }
}

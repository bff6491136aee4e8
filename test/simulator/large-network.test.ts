import { expect, test } from 'vitest'
import { compareCovering } from './large-network.js'

test('in a mesh with leaves, each link carries the fewest events possible, and covering saves filters', async () => {
  const { covered, plain } = await compareCovering({ peers: 8, leaves: 40 })
  for (const figures of [covered, plain]) {
    expect(figures.expectedDeliveries).toBeGreaterThan(100)
    expect(figures.deliveries).toBe(figures.expectedDeliveries)
    expect(figures.crossings).toEqual(figures.leastCrossings)
  }
  expect(covered.announced).toBeLessThan(plain.announced / 2)
})

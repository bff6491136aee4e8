import { expect, test } from 'vitest'
import { measureNetwork } from './large-network.js'
import { withoutCovering } from './without-covering.js'

test('in a mesh with leaves, each link carries the fewest events possible, and covering saves filters', async () => {
  const size = { peers: 8, leaves: 40 }
  const covered = await measureNetwork(size)
  const plain = await withoutCovering(() => measureNetwork(size))
  for (const figures of [covered, plain]) {
    expect(figures.expectedDeliveries).toBeGreaterThan(100)
    expect(figures.deliveries).toBe(figures.expectedDeliveries)
    expect(figures.crossings).toEqual(figures.leastCrossings)
  }
  expect(covered.announced).toBeLessThan(plain.announced / 2)
})

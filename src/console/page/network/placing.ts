import { forceLink, forceManyBody, forceSimulation, forceX, forceY, type SimulationNodeDatum } from 'd3-force'

const TICKS = 300

export interface Point {
  x: number
  y: number
}

/** Where each broker goes, from 0 to 1 each way. The same network always gets the same picture. */
export function place(names: readonly string[], links: readonly { from: string; to: string }[]): Map<string, Point> {
  const nodes = names.toSorted().map((name): SimulationNodeDatum & { name: string } => ({ name }))
  const springs = forceLink<(typeof nodes)[number], { source: string; target: string }>(
    links.map(({ from, to }) => ({ source: from, target: to })),
  )
  forceSimulation(nodes)
    .force('links', springs.id(({ name }) => name).distance(60))
    .force('spread', forceManyBody().strength(-400))
    .force('x', forceX().strength(0.04))
    .force('y', forceY().strength(0.04))
    .stop()
    .tick(TICKS)
  const points = laidFlat(nodes as Point[])
  const xs = normalised(points.map(({ x }) => x))
  const ys = normalised(points.map(({ y }) => y))
  // A chain of brokers is never quite straight, and its slight bend must not be stretched over the whole height.
  const height = Math.min(1, (2 * ys.extent) / xs.extent || 0)
  return new Map(nodes.map(({ name }, at) => [name, { x: xs.shares[at]!, y: 0.5 + (ys.shares[at]! - 0.5) * height }]))
}

/** Turned so that the longest way across lies along the screen's width. */
function laidFlat(points: readonly Point[]): Point[] {
  const mean = (of: (point: Point) => number) => points.reduce((total, point) => total + of(point), 0) / points.length
  const [meanX, meanY] = [mean(({ x }) => x), mean(({ y }) => y)]
  const skew = mean(({ x, y }) => (x - meanX) * (y - meanY))
  const angle =
    Math.atan2(
      2 * skew,
      mean(({ x, y }) => (x - meanX) ** 2 - (y - meanY) ** 2),
    ) / 2
  const [cos, sin] = [Math.cos(angle), Math.sin(angle)]
  return points.map(({ x, y }) => ({ x: x * cos + y * sin, y: y * cos - x * sin }))
}

function normalised(values: readonly number[]): { shares: number[]; extent: number } {
  const least = Math.min(...values)
  const extent = Math.max(...values) - least
  return { shares: values.map((value) => (extent > 0 ? (value - least) / extent : 0.5)), extent }
}

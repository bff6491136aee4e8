import { tsImport } from 'tsx/esm/api'
import { checkCount } from '../harness/report.js'
import { size } from '../harness/size.js'

type Counts = Map<string, number>
type Total = 'links' | 'subscriptions' | 'announced' | 'filtersSent' | 'controlBytes' | 'events' | 'floodedCrossings'
type Figures = Record<Total | 'deliveries' | 'expectedDeliveries', number> & {
  crossings: Counts
  leastCrossings: Counts
}

interface LargeNetwork {
  compareCovering(size: { peers: number; leaves: number }): Promise<Record<'covered' | 'plain', Figures>>
}

const { compareCovering }: LargeNetwork = await tsImport('../../../test/simulator/large-network.ts', import.meta.url)
const [peers, leaves] = [size(50, 8), size(500, 40)]
const { covered, plain } = await compareCovering({ peers, leaves })

for (const { deliveries, expectedDeliveries, crossings, leastCrossings } of [covered, plain]) {
  checkCount('deliveries', deliveries, expectedDeliveries)
  for (const link of new Set([...crossings.keys(), ...leastCrossings.keys()])) {
    checkCount(`events on the link ${link}`, crossings.get(link) ?? 0, leastCrossings.get(link) ?? 0)
  }
}

const perLink = (counts: Counts): number => [...counts.values()].reduce((sum, count) => sum + count, 0) / covered.links
const cell = (value: number | string): string => value.toLocaleString('en', { maximumFractionDigits: 1 }).padStart(14)
const row = (name: string, ...values: (number | string)[]): void =>
  console.log(`    ${name.padEnd(30)}${values.map(cell).join('')}`)

console.log(`  Real brokers on a simulated network: ${peers} peers, ${leaves} leaves and ${covered.links} links`)
console.log(`  ${covered.subscriptions} subscriptions, ${covered.events} events, ${covered.deliveries} deliveries`)
row('', 'Covercast', 'no covering', 'flooding', 'minimum')
row('filters announced', covered.announced, plain.announced)
row('filters sent over links', covered.filtersSent, plain.filtersSent)
row('control bytes per link', covered.controlBytes / covered.links, plain.controlBytes / plain.links)
const flooded = covered.floodedCrossings / covered.links
row('events per link', perLink(covered.crossings), perLink(plain.crossings), flooded, perLink(covered.leastCrossings))

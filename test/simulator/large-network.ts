import { z } from 'zod'
import { decodeFrame } from '../../src/protocol/frame.js'
import { messageSchema } from '../../src/protocol/link-messages.js'
import { watchCrossings } from './crossings.js'
import { Dice } from './dice.js'
import { Reader } from './reader.js'
import { type Simulation, simulate } from './simulation.js'
import { withoutCovering } from './without-covering.js'

export interface Size {
  peers: number
  leaves: number
}

export interface Figures {
  links: number
  subscriptions: number
  /** Filters that brokers ask of their hubs and peers, and the times that a filter was sent from broker to broker. */
  announced: number
  filtersSent: number
  /** All that passed between brokers while the subscriptions were made. */
  controlBytes: number
  events: number
  deliveries: number
  expectedDeliveries: number
  /** Events by directed link: as seen on the wire, and the least that reaches every subscriber by shortest paths. */
  crossings: Map<string, number>
  leastCrossings: Map<string, number>
  /** What sending each event to every broker, once, would take. */
  floodedCrossings: number
}

interface Wish {
  broker: string
  type: string
  symbol: number | undefined
  above: number
  reader: Reader
}

const LEAVES_PER_TYPE = 20
const SYMBOLS = 5
const ROUNDS = 3
const SUBSCRIPTIONS_PER_ROUND = 4
const EVENTS_PER_LEAF = 4

/** The same network and the same work, with covering and without. */
export async function compareCovering(size: Size): Promise<{ covered: Figures; plain: Figures }> {
  return { covered: await measureNetwork(size), plain: await withoutCovering(() => measureNetwork(size)) }
}

/** Peers in a random mesh, with leaves two deep. Each leaf publishes one type, and wants prices of another. */
async function measureNetwork({ peers, leaves }: Size): Promise<Figures> {
  const dice = new Dice(1)
  const net = await simulate(topologyOf({ peers, leaves }, dice))
  const names = [...net.sites.keys()].filter((name) => name.startsWith('leaf'))
  const typeOf = (index: number): string => `prices${index % (leaves / LEAVES_PER_TYPE)}`
  for (const [index, name] of names.entries()) await net[name]!.publish(typeOf(index), {})
  await net.advance(1000)

  const control = { controlBytes: 0, filtersSent: 0 }
  watchCrossings(net, ({ frame }) => {
    control.controlBytes += frame.length
    control.filtersSent += filtersIn(frame)
  })
  const wishes = await subscribeAll(net, names, () => typeOf(dice.between(0, leaves - 1)), dice)
  const announced = [...net.sites.values()].reduce((sum, site) => sum + site.status().announced, 0)

  const [crossings, leastCrossings] = [new Map<string, number>(), new Map<string, number>()]
  watchCrossings(net, ({ from, to, subjects }) => count(crossings, `${from} ${to}`, subjects.length))
  const hops = nextHops(net)
  let expectedDeliveries = 0
  for (const [index, name] of names.entries()) {
    const { client } = await net[name]!.application()
    for (let made = 0; made < EVENTS_PER_LEAF; made++) {
      const data = { symbol: dice.between(1, SYMBOLS), price: dice.between(0, 100) }
      const wanting = wishes.filter(
        ({ type, symbol = data.symbol, above }) =>
          type === typeOf(index) && symbol === data.symbol && data.price > above,
      )
      expectedDeliveries += wanting.length
      const links = new Set(wanting.flatMap(({ broker }) => linksBetween(hops, name, broker)))
      for (const link of links) count(leastCrossings, link, 1)
      void client.publish(typeOf(index), data)
    }
  }
  await net.advance(1000)
  const events = leaves * EVENTS_PER_LEAF
  return {
    links: [...net.sites.values()].reduce((sum, { wiring }) => sum + wiring.peers.length + wiring.hubs.length, 0),
    subscriptions: wishes.length,
    announced,
    ...control,
    events,
    deliveries: wishes.reduce((sum, { reader }) => sum + reader.events.length, 0),
    expectedDeliveries,
    crossings,
    leastCrossings,
    floodedCrossings: events * (peers + leaves - 1),
  }
}

export function topologyOf({ peers, leaves }: Size, dice: Dice): string {
  const chains = new Set<string>()
  for (let peer = 1; peer < peers; peer++) {
    for (let link = 0; link < 2; link++) chains.add(`peer${peer} - peer${dice.between(0, peer - 1)}`)
  }
  // Each peer has its share of leaves, and the last fifth hang from the first.
  for (let leaf = 0; leaf < leaves; leaf++) {
    chains.add(`leaf${leaf} > ${leaf < leaves * 0.8 ? `peer${leaf % peers}` : `leaf${leaves - 1 - leaf}`}`)
  }
  return [...chains].join(', ')
}

/** In rounds, as subscriptions come over time and in no helpful order. */
async function subscribeAll(net: Simulation, names: string[], anyType: () => string, dice: Dice): Promise<Wish[]> {
  const wishes: Wish[] = []
  const types = names.map(anyType)
  for (let round = 0; round < ROUNDS; round++) {
    const pending: Promise<unknown>[] = []
    for (const [index, broker] of names.entries()) {
      const application = await net.sites.get(broker)!.application()
      for (let made = 0; made < SUBSCRIPTIONS_PER_ROUND; made++) {
        const symbol = dice.chance(0.9) ? dice.between(1, SYMBOLS) : undefined
        const wish = { broker, type: types[index]!, symbol, above: dice.between(60, 99), reader: new Reader(net) }
        const filter = `price > ${wish.above}${symbol ? ` AND symbol = ${symbol}` : ''}`
        pending.push(application.beginSubscribe(wish.reader, wish.type, filter))
        wishes.push(wish)
      }
    }
    await net.run(Promise.all(pending))
  }
  await net.advance(1000)
  return wishes
}

const routedSchema = z.object({ message: messageSchema.optional() })

function filtersIn(frame: Buffer): number {
  if (!frame.includes('"interest"')) return 0
  const { message } = decodeFrame(frame, routedSchema).header
  return message?.kind === 'interest' ? message.changes.reduce((sum, { add = [] }) => sum + add.length, 0) : 0
}

/** By destination and then by broker: the next broker on a shortest path, with ties to the lowest name. */
function nextHops({ sites }: Simulation): Map<string, Map<string, string>> {
  const adjacent = new Map([...sites.keys()].map((name) => [name, [] as string[]]))
  for (const { name, wiring } of sites.values()) {
    for (const other of [...wiring.peers, ...wiring.hubs]) {
      adjacent.get(name)!.push(other)
      adjacent.get(other)!.push(name)
    }
  }
  const toward = (destination: string): Map<string, string> => {
    const distances = new Map([[destination, 0]])
    const hops = new Map<string, string>()
    for (const [name, distance] of distances) {
      for (const other of adjacent.get(name)!) {
        if (!distances.has(other)) distances.set(other, distance + 1)
        if (distances.get(other)! > distance && !(hops.get(other)! < name)) hops.set(other, name)
      }
    }
    return hops
  }
  return new Map([...sites.keys()].map((name) => [name, toward(name)]))
}

function linksBetween(hops: Map<string, Map<string, string>>, from: string, to: string): string[] {
  const next = hops.get(to)!.get(from)
  return next ? [`${from} ${next}`, ...linksBetween(hops, next, to)] : []
}

function count(counts: Map<string, number>, key: string, more: number): void {
  if (more > 0) counts.set(key, (counts.get(key) ?? 0) + more)
}

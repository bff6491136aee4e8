import assert from 'node:assert'
import { Dice } from './dice.js'
import { type Size, topologyOf } from './large-network.js'
import { type Simulation, simulate } from './simulation.js'

/** Runs one step, and reports what it cost. */
export type Measure = (step: string, work: () => Promise<unknown>, sentBytes: () => number) => Promise<void>

/** A fleet's life: every leaf publishes one type, one peer reads it all, and a hub restarts. */
export async function runFleet(size: Size, measure: Measure): Promise<void> {
  let net!: Simulation
  let sentBytes = 0
  const step = (name: string, work: () => Promise<unknown>): Promise<void> => {
    sentBytes = 0
    return measure(name, work, () => sentBytes)
  }
  await step('All start at once', async () => {
    net = await simulate(topologyOf(size, new Dice(1)))
    for (const { links } of [...net.sites.values()].map((site) => site.status())) {
      for (const { bytesOut } of links) sentBytes += bytesOut
    }
  })
  const count = (frame: Buffer): void => {
    sentBytes += frame.length
  }
  for (const path of net.network.paths.values()) path.watch = count
  const leaves = [...net.sites.values()].filter(({ name }) => name.startsWith('leaf'))
  const reader = await net.sites.get('peer0')!.subscribe('readings', 'celsius > 50')
  const applications = leaves.map(() => net.newApplication())
  await net.run(Promise.all(applications.map((each, at) => each.beginConnect([`${leaves[at]!.name}:7420`]))))
  const publishAll = async (): Promise<void> => {
    const expected = reader.events.length + leaves.length
    for (const { client } of applications) void client.publish('readings', { celsius: 60 })
    await net.until(() => reader.events.length >= expected)
    await net.advance(1000)
    assert.equal(reader.events.length, expected)
  }
  await step('Each leaf publishes its first event', publishAll)
  await step('Each leaf publishes another', publishAll)
  await step('Ten idle seconds', () => net.advance(10_000))
  await step('A second filter on the type', () => net.sites.get('peer0')!.subscribe('readings', 'celsius < -50'))
  await step('A hub restarts, and each leaf publishes', async () => {
    await net.sites.get('peer1')!.restart()
    await publishAll()
  })
}

import assert from 'node:assert/strict'
import { type Crossing, watchCrossings } from './crossings.js'
import type { Model } from './model.js'
import type { Simulation } from './simulation.js'
import type { Users } from './users.js'
import { TYPES } from './workload.js'

const STEADY_MS = 3000

/** Promise 4: an event reaches a broker at most once, and only to be delivered there or passed on. */
export async function verifyEconomy(simulation: Simulation, users: Users, model: Model): Promise<void> {
  const publishEverywhere = async (): Promise<void> => {
    for (const application of users.applications) for (const type of TYPES) users.publish(application, type)
    await simulation.advance(STEADY_MS)
  }
  // A type's first event at a broker is not steady state: the filters for it have yet to come.
  await publishEverywhere()
  const first = model.publications.length
  const crossings: Crossing[] = []
  watchCrossings(simulation, (crossing) => crossings.push(crossing))
  await publishEverywhere()
  for (const { index, type, data, copies } of model.publications.slice(first)) {
    assert(copies.length === 1, `#${index} was not stored, though all is mended`)
    const hops = crossings.flatMap((crossing) => crossing.subjects.filter((s) => s === `${index}`).map(() => crossing))
    const wanting = users.open.filter(({ selection }) => selection.takes(type, data))
    const useful = [...hops.map(({ from }) => from), ...wanting.map((account) => users.owners.get(account)!.broker)]
    const reached = new Set([copies[0]!.source])
    for (const { from, to } of hops) {
      assert(!reached.has(to), `Promise 4: #${index} came to ${to} again, from ${from}`)
      assert(useful.includes(to), `Promise 4: #${index} went from ${from} to ${to}, and nobody there wants it`)
      reached.add(to)
    }
  }
}

/** Promise 5: a covered filter goes no further than the broker that holds the filter which covers it. */
export async function verifyCovering(simulation: Simulation, users: Users): Promise<void> {
  const { dice, sites } = simulation
  const hubOf = (name: string): string | undefined =>
    sites.get(name)!.wiring.hubs.find((hub) => sites.get(name)!.linkTo(hub)?.up)
  const narrow = dice.pick(users.applications)
  const upward = [narrow.broker!]
  for (let hub = hubOf(narrow.broker!); hub && dice.chance(0.7); hub = hubOf(hub)) upward.push(hub)
  const broad = await simulation.connect(upward.at(-1)!)
  await broad.subscribe(TYPES[0]!, 'x > 100')
  await simulation.advance(STEADY_MS)
  const leaks: string[] = []
  watchCrossings(simulation, ({ from, to, frame }) => {
    const allowed = upward.includes(from) && upward[upward.indexOf(from) + 1] === to
    if (!allowed && frame.includes('covered_field')) leaks.push(`${from} to ${to}`)
  })
  await narrow.subscribe(TYPES[0]!, 'x > 200 AND covered_field = 1')
  await simulation.advance(STEADY_MS)
  assert(leaks.length === 0, `Promise 5: a filter made at ${upward[0]}, covered at ${upward.at(-1)}, went ${leaks}`)
}

import { Analyst } from './analyst.js'
import { noteFrames } from './crossings.js'
import { Dice } from './dice.js'
import { Faults } from './faults.js'
import { Model } from './model.js'
import { type Simulation, simulate } from './simulation.js'
import type { SiteOptions } from './site.js'
import { verifyCovering, verifyEconomy } from './steady-state.js'
import { formTeams } from './team.js'
import { parseTopology } from './topology.js'
import { type Note, Users } from './users.js'
import { randomTopology } from './workload.js'

/**
 * One random run, which throws if a promise is broken. One seed in five has no faults and waits between its actions,
 * and there deliveries must be exactly those of one central broker. One in three has queries.
 */
export async function runTrial(seed: number, print: Note = () => {}, withFrames = false): Promise<void> {
  const calm = seed % 5 === 0
  const model = new Model()
  const simulation = await randomNetwork(seed, calm, model, print)
  const { dice, timeline } = simulation
  const note: Note = (line) => print(`${timeline.nowMs.toFixed(1).padStart(9)} ${line}`)
  const context = { simulation, model, note, calm }
  const users = new Users(simulation, model, note)
  const analyst = new Analyst(context, users)
  for (const { name, disk } of simulation.sites.values()) {
    disk.watchStart = () => model.beganCommit(name)
    disk.watch = (commit) => {
      model.guard(() => model.committed(name, commit))
      model.guard(() => analyst.committed(commit))
    }
  }
  const pairs = await connectAll(simulation, users, note)
  const faults = new Faults(simulation, model, note, await pairs)
  if (withFrames) noteFrames(simulation, note)
  const teams = await formTeams(context, users.applications)
  if (seed % 3 === 0) await analyst.applyAll()
  for (const host of [...teams.map((team) => team.host), ...analyst.hosts]) faults.keepers.add(host)

  // A long way keeps more in flight when a fault comes.
  const latenciesMs = [0.1, 1, 20, calm ? 1 : dice.pick([1, 150])]
  for (const pair of pairs) {
    simulation.link(...pair).shape({ latencyMs: dice.pick(latenciesMs), jitterMs: dice.pick([0, 1, 10]) })
  }
  const faultShare = calm ? 0 : dice.pick([0.05, 0.15, 0.3])
  const longestPauseMs = dice.pick([20, 200, 1000])
  for (let left = dice.between(20, 70); left > 0 && !model.failure; left--) {
    if (dice.chance(faultShare)) {
      users.bustle()
      await simulation.advance(dice.random() * 5)
      faults.strike()
    } else if (teams.length > 0 && dice.chance(0.1)) dice.pick(teams).act()
    else if (!calm && analyst.names.length > 0 && dice.chance(0.04)) analyst.act()
    else users.act()
    await simulation.advance(calm ? 600 : dice.random() ** 3 * longestPauseMs)
  }
  await simulation.advance(2500)
  await simulation.until(() => faults.mended || model.failure)
  for (const pair of pairs) simulation.link(...pair).shape({ latencyMs: 1 })
  await simulation.until(() => model.failure || model.publications.every(({ outcome }) => outcome)).catch(() => {})
  await analyst.finish()
  for (const team of teams) await team.staff()
  await simulation.settle()
  // A pause that its client had given up on may have come through since.
  await analyst.finish()
  note('all is mended')
  model.verify(calm)
  analyst.verify()
  await analyst.removeAll()
  for (const team of teams) await team.disband()
  await verifyEconomy(simulation, users, model)
  await verifyCovering(simulation, users)
  model.verify(calm)
}

async function randomNetwork(seed: number, calm: boolean, model: Model, print: Note): Promise<Simulation> {
  const dice = new Dice(-seed)
  const topology = randomTopology(dice)
  const sites: Record<string, SiteOptions> = {}
  for (const name of parseTopology(topology).keys()) {
    const retention = !calm && dice.chance(0.2) ? { maxEvents: dice.between(2, 20) } : undefined
    const say = (_: object, message: string): void => {
      print(`${' '.repeat(10)}${name}: ${message}`)
      if (/was refused|Malformed/.test(message)) model.failure ??= new Error(`${name}: ${message}`)
    }
    sites[name] = { memory: dice.chance(0.1), retention, logger: { info: say, warn: say } }
  }
  print(`${topology}\n${JSON.stringify(sites)}`)
  const simulation = await simulate(topology, { seed, sites })
  for (const { disk } of simulation.sites.values()) {
    Object.assign(disk, { commitMs: dice.pick([0, 2, 30]), readMs: dice.pick([0, 0, 5]) })
  }
  return simulation
}

/** Gives each broker a client, some with a second broker to fall back on. Returns every pair that may be connected. */
async function connectAll(simulation: Simulation, users: Users, note: Note): Promise<[string, string][]> {
  const { dice, sites } = simulation
  const pairs: [string, string][] = []
  for (const { name, wiring } of sites.values()) {
    const brokers = [...new Set([name, ...(dice.chance(0.4) ? [dice.pick([...sites.keys()])] : [])])]
    const application = await simulation.connect(...brokers)
    note(`${application.name} uses ${brokers}`)
    users.applications.push(application)
    for (const other of [...wiring.peers, ...wiring.hubs]) pairs.push([name, other])
    for (const broker of brokers) pairs.push([application.name, broker])
  }
  return pairs
}

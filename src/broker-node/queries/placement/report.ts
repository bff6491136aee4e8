import * as z from 'zod'
import { explainPlan } from '../../../cep/explain.js'
import { certainReads } from '../../../cep/field-check.js'
import { slotsOf } from '../../../cep/plan/split.js'
import { within } from '../../../protocol/clock.js'
import { type PartInfo, type QueryDetails, type QueryInfo, queryInfoSchema } from '../../../protocol/queries.js'
import type { Brokers } from './brokers.js'
import type { Keeper } from './keeper.js'
import { liveHolders, type Placed, runsAtSources } from './placement.js'
import type { Placements } from './placements.js'

const ANSWER_WAIT_MS = 2000
const NAMED_LIMIT = 3
const COUNTS = ['rowsIn', 'rowsOut', 'rowsRejected', 'stateKeys', 'stateBytes'] as const

type Counts = Pick<QueryInfo, (typeof COUNTS)[number]>

const totalOf = (all: readonly Counts[]): Counts =>
  Object.fromEntries(COUNTS.map((count) => [count, all.reduce((sum, each) => sum + each[count], 0)])) as Counts

/** A query with one part is said to be where that is. */
export function whereabouts(statement: Placed, holders: readonly string[], keeper: string) {
  return { keeper, host: holders.length === 1 && !runsAtSources(statement) ? holders[0]! : keeper }
}

/** Each query as one, with its parts as their brokers tell of them now. */
export async function reportOn(keepers: readonly Keeper[], placements: Placements): Promise<QueryInfo[]> {
  const { brokers, host } = placements
  const holders = new Set(keepers.flatMap(({ placement }) => placement.holders))
  const answers = [...holders].map(async (name) => {
    const asking = brokers.ask(name, 'part.list', {}, z.array(queryInfoSchema))
    const infos = await within(host.context.router.clock, ANSWER_WAIT_MS, asking).catch(() => undefined)
    return [name, infos && new Map(infos.map((info) => [info.partOf, info]))] as const
  })
  const heard = new Map(await Promise.all(answers))
  return keepers.map((keeper) => {
    const { id, holders } = keeper.placement
    const found = holders.flatMap((name) => heard.get(name)?.get(id) ?? [])
    const parts = holders.map((name, at) => partOf(keeper, at, heard.get(name)?.get(id), heard.get(name) !== undefined))
    const info = summaryOf(keeper, placements)
    const stopped = info.state === 'running' ? parts.find(({ state }) => state === 'paused') : undefined
    const waits = found.flatMap(({ waitingFor }) => waitingFor).sort((a, b) => a.behindMs - b.behindMs)
    return {
      ...info,
      ...totalOf(found),
      ...(stopped && { state: 'paused', reason: `at ${stopped.broker}, ${stopped.reason}` }),
      waitingFor: [...new Map(waits.map((wait) => [wait.broker, wait])).values()],
      parts,
    }
  })
}

/** A worker has no gateway, so its broker's metrics tell of what runs there. */
export async function queriesOfWorkers({ brokers, host }: Placements): Promise<QueryInfo[]> {
  const answers = brokers.workers().map((name) => {
    const asking = brokers.ask(name, 'query.here', {}, z.array(queryInfoSchema))
    return within(host.context.router.clock, ANSWER_WAIT_MS, asking).catch(() => undefined)
  })
  return (await Promise.all(answers)).flatMap((infos) => infos ?? [])
}

/** What the keeper knows without asking. */
export function summaryOf(keeper: Keeper, { brokers, host }: Placements): QueryInfo {
  const { wanted, running, holders, paused } = keeper.placement
  return {
    name: wanted.name,
    kind: 'query',
    ...whereabouts(running, holders, host.context.router.name),
    owners: wanted.owners.map(({ id, name }) => ({ id, name })),
    state: paused ? 'paused' : 'running',
    reason: paused?.reason ?? noteOn(keeper, brokers),
    inputs: wanted.inputs,
    ...totalOf([]),
    waitingFor: [],
  }
}

export async function detailsOf(keeper: Keeper, placements: Placements): Promise<QueryDetails> {
  const [info] = await reportOn([keeper], placements)
  const { wanted } = keeper.placement
  const compiled = placements.host.compiledIfAble(wanted)
  return {
    ...info!,
    sql: wanted.sql,
    plan: compiled ? explainPlan(compiled.plan) : '',
    reads: certainReads(compiled?.plan.inputReads ?? []),
  }
}

function partOf(keeper: Keeper, at: number, info: QueryInfo | undefined, hasAnswered: boolean): PartInfo {
  const { holders, running, isMoving } = keeper.placement
  const broker = holders[at]!
  const trouble = keeper.troubles.get(broker)
  const state = !hasAnswered ? 'unreachable' : !info ? 'absent' : isMoving ? 'moving' : info.state
  const slots = runsAtSources(running) ? undefined : slotsOf(at, holders.length)
  return { broker, state, reason: trouble ?? info?.reason, slots, ...totalOf(info ? [info] : []) }
}

/** Why the query is not yet as its statement asks. */
export function noteOn({ placement, troubles, trouble }: Keeper, brokers: Brokers): string | undefined {
  const { wanted, running, holders, isMoving } = placement
  if (isMoving) return 'its state is being moved'
  const [refused] = troubles
  if (refused) return `its part at ${refused[0]} has not been started or changed: ${refused[1]}`
  const needed = new Set([
    ...liveHolders(placement),
    ...(wanted.at === undefined || runsAtSources(wanted) ? [] : [wanted.at]),
  ])
  const absent = [...needed].filter((name) => !brokers.isReachable(name))
  if (absent.length > 0) {
    const others = absent.length > NAMED_LIMIT ? ` and ${absent.length - NAMED_LIMIT} more` : ''
    const what = wanted.revision === running.revision ? 'changes there wait' : 'its replacement waits'
    return `${absent.slice(0, NAMED_LIMIT).join(', ')}${others} cannot be reached, and ${what}`
  }
  if (trouble !== undefined) return `a move has to wait: ${trouble}`
  const isShort = wanted.at === undefined && holders.length < wanted.parallelism
  return isShort
    ? `it has ${holders.length} of its ${wanted.parallelism} parts, until more brokers can take one`
    : undefined
}

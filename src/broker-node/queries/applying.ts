import { explainPlan } from '../../cep/explain.js'
import { CovercastError } from '../../protocol/errors.js'
import type { Askers } from '../../protocol/principal.js'
import { type Applied, type PutRequest, queryClaim } from '../../protocol/queries.js'
import { jsonChange } from '../../storage/stored-json.js'
import type { Compiled } from './compile.js'
import type { QueryHost } from './host.js'
import { HostedQuery } from './hosted-query.js'
import { checkTableName, resultTypesOf } from './naming.js'
import { type Asked, freshDefinition, outcomeOf } from './outcome.js'
import { checkRights } from './owners.js'
import { newStanding, standingKey, stateRemovals } from './stored.js'

/** Creates or changes one query that runs here whole, and resolves once it gets every event from now on. */
export async function applyWhole(
  host: QueryHost,
  compiled: Compiled,
  { queries, dryRun }: PutRequest,
  owners: Askers,
): Promise<Applied> {
  const { router, gatekeeper } = host.context
  checkRights(compiled, owners, gatekeeper)
  refuseOverPart(host, compiled.name)
  if (host.queries.has(compiled.name)) host.owned(compiled.name, owners)
  if (compiled.table && !host.queries.get(compiled.name)?.compiled?.table)
    await checkTableName(compiled.name, owners, router)
  if (dryRun)
    return { ...outcomeOf(compiled, host.queries.get(compiled.name), router.name), plan: explainPlan(compiled.plan) }
  const { outcome, query, live } = await host.inTurn(async () => {
    refuseOverPart(host, compiled.name)
    const known = host.queries.get(compiled.name)
    const outcome = outcomeOf(compiled, known, router.name)
    if (known) host.owned(compiled.name, owners)
    if (outcome.action === 'unchanged') return { outcome, query: undefined, live: undefined }
    router.subscribers.checkRoomFor({ types: compiled.inputs, filter: compiled.plan.statement.sql }, owners)
    const query = known
      ? await change(host, known, compiled, { queries, owners }, outcome.action)
      : await create(host, compiled, { queries, owners })
    return { outcome, query, ...(await query.start(!known)) }
  })
  await live
  // Its places are stored, so that after a crash it starts exactly here.
  await query?.commit()
  return outcome
}

function refuseOverPart(host: QueryHost, name: string): void {
  const keeper = host.placements.owned(name, [])
    ? host.context.router.name
    : host.queries.get(name)?.definition.part?.keeper
  if (keeper === undefined) return
  throw new CovercastError(
    'unreachable',
    `The ${queryClaim(name)} is kept by "${keeper}", which has to be asked; try again.`,
  )
}

async function create(host: QueryHost, compiled: Compiled, asked: Asked): Promise<HostedQuery> {
  const { router } = host.context
  host.shares.check(asked.owners.at(-1))
  const claimedAt = await host.claim(compiled.name)
  const definition = { ...freshDefinition(compiled, asked, host.context.log.now()), claimedAt }
  const query = new HostedQuery(definition, compiled, newStanding(), host.context)
  try {
    host.types.reserve(resultTypesOf(compiled.name), asked.owners.at(-1))
    await router.introductions.advertise(compiled.name)
    await query.define(definition)
  } catch (error) {
    host.types.giveBack(resultTypesOf(compiled.name))
    await router.claims.release(queryClaim(compiled.name))
    throw error
  }
  host.queries.set(compiled.name, query)
  host.count(definition, 1)
  return query
}

async function change(
  host: QueryHost,
  query: HostedQuery,
  compiled: Compiled,
  asked: Asked,
  action: Applied['action'],
): Promise<HostedQuery> {
  await query.stop()
  const { name, plan } = compiled
  const { claimedAt, paused, skipped } = query.definition
  // A change may be what mends a fault, but only its owner ends a pause that was asked for.
  const kept = { claimedAt, skipped, paused: paused?.onRequest ? paused : undefined }
  try {
    if (action === 'updated') await query.define({ ...query.definition, ...kept, sql: plan.statement.sql })
    else {
      const definition = { ...freshDefinition(compiled, asked, host.context.log.now()), ...kept }
      const standing = query.standingAfresh(compiled, definition.since)
      const changes = await stateRemovals(host.context.store, name)
      changes.push(jsonChange(standingKey(name), standing))
      const before = query.definition
      await query.define(definition, changes)
      host.count(before, -1)
      host.count(definition, 1)
      query.standing = standing
    }
  } catch (error) {
    await query.start()
    throw error
  }
  query.compiled = compiled
  return query
}

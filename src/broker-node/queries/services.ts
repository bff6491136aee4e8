import * as z from 'zod'
import { answering, call } from '../../protocol/circuits.js'
import type { Askers } from '../../protocol/principal.js'
import {
  applyRequestSchema,
  claimedQuery,
  putRequestSchema,
  type QueryInfo,
  queryClaim,
  queryInfoSchema,
  queryNameSchema,
} from '../../protocol/queries.js'
import type { Router } from '../../routing/router.js'
import { owns } from '../../security/access.js'
import { applyStatements } from './apply.js'
import type { QueryHost } from './host.js'
import { fittedQueries, outOfReach } from './listing.js'
import { checkMayName } from './naming.js'
import type { Keeper } from './placement/keeper.js'
import { Put } from './placement/put.js'
import { detailsOf, reportOn } from './placement/report.js'
import { offerPlacementServices } from './placement/services.js'

/** `queries.*` is what clients ask of any broker. It passes the request on, as `query.*`, to the broker that has the query. */
export function offerQueryServices(host: QueryHost, router: Router, joined: Promise<void>): void {
  const offer = <Args>(name: string, schema: z.ZodType<Args>, answer: (args: Args, askers: Askers) => unknown) =>
    router.services.offer(
      name,
      answering(schema, async (args, askers) => ({ value: await joined.then(() => answer(args, askers)) })),
    )
  const { placements, evacuation } = host
  const verbs: Record<string, [whole: (name: string) => unknown, placed: (keeper: Keeper) => unknown]> = {
    show: [(name) => host.named(name).details, (keeper) => detailsOf(keeper, placements)],
    pause: [(name) => host.pause(name), (keeper) => placements.pause(keeper)],
    resume: [(name) => host.resume(name), (keeper) => placements.resume(keeper)],
    remove: [(name) => host.remove(name), (keeper) => placements.remove(keeper)],
  }
  for (const [verb, [onWhole, onPlaced]] of Object.entries(verbs)) {
    const act = ({ name }: { name: string }, askers: Askers) => {
      checkMayName(name, askers)
      const keeper = placements.owned(name, askers)
      return keeper ? onPlaced(keeper) : onWhole(host.owned(name, askers).definition.name)
    }
    offer(`query.${verb}`, queryNameSchema, act)
    offer(`queries.${verb}`, queryNameSchema, async (args, askers) => {
      checkMayName(args.name, askers)
      // Where two brokers have the name, each can be told about its own.
      if (host.hasWhole(args.name) || placements.owned(args.name, askers)) return act(args, askers)
      const request = { service: `query.${verb}`, claim: queryClaim(args.name), args, askers }
      return (await call(router.services.open, request, z.unknown())).value
    })
  }
  offer('query.put', putRequestSchema, async (request, askers) => {
    const applied = await new Put(placements, request, askers).run()
    if (!request.dryRun) await evacuation.dislodge([applied.name])
    return applied
  })
  offer('query.shared', queryNameSchema, ({ name }, askers) => {
    checkMayName(name, askers)
    return host.types.isUsedBeside(askers.at(-1)!.id, name)
  })
  offerPlacementServices(placements, evacuation, offer)
  offer('query.list', z.unknown(), async () =>
    fittedQueries([
      ...[...host.queries.values()].flatMap(({ info, definition }) => (definition.part ? [] : info)),
      ...(await reportOn(placements.kept, placements)),
    ]),
  )
  offer('queries.list', z.unknown(), async (_, askers) =>
    fittedQueries((await listQueries(router)).filter(({ owners }) => owns(askers, owners))),
  )
  offer('queries.apply', applyRequestSchema, async ({ sql, dryRun = false }, askers) =>
    applyStatements(sql, dryRun, await listQueries(router), router, askers),
  )
}

export async function listQueries(router: Router): Promise<QueryInfo[]> {
  const lists = (await router.claims.survey()).map(async ({ name: host, claims }) => {
    const names = new Set(claims.flatMap((claim) => claimedQuery(claim) ?? []))
    if (names.size === 0) return []
    const answer = call(router.services.open, { service: 'query.list', to: host }, z.array(queryInfoSchema))
    return answer.then(
      // A leaf could tell of any query.
      ({ value }) => value.filter(({ name }) => names.has(name)),
      () => [...names].map((name) => outOfReach(name, host)),
    )
  })
  return (await Promise.all(lists)).flat().sort((a, b) => a.name.localeCompare(b.name))
}

import { listQueries } from '../../../broker-node/queries/services.js'
import { ANY_TYPE, isReservedType } from '../../../protocol/names.js'
import { queryClaim, type TableShape } from '../../../protocol/queries.js'
import type { Router } from '../../../routing/router.js'

export type Standing = TableShape | 'events' | 'out of reach' | 'unheard of'

/** Whether what a sink reads is a table, as far as this broker can tell. */
export async function standingOf(types: readonly string[], router: Router): Promise<Standing> {
  const type = types[0]!
  if (types.length > 1 || type === ANY_TYPE || isReservedType(type)) return 'events'
  // Looked at first, since a query's name is known by the time that its type is.
  const isOffered = [...router.directory.routes.values()].some((route) => route.offers(type))
  if ((await router.claims.survey(queryClaim(type))).length === 0) return isOffered ? 'events' : 'unheard of'
  const query = (await listQueries(router)).find(({ name }) => name === type)
  if (!query) return 'unheard of'
  return query.state === 'unreachable' ? 'out of reach' : (query.table ?? 'events')
}

import type { QueryInfo } from '../../protocol/queries.js'
import { fitted, TOO_LONG_TO_LIST } from '../listings.js'

export function outOfReach(name: string, host: string): QueryInfo {
  const counts = { rowsIn: 0, rowsOut: 0, rowsRejected: 0, stateKeys: 0, stateBytes: 0 }
  return { name, host, kind: 'query', state: 'unreachable', owners: [], inputs: [], waitingFor: [], ...counts }
}

/** One that is given in brief counts as out of reach, so that no query is planned on what little is known of it. */
export function fittedQueries(infos: readonly QueryInfo[]): QueryInfo[] {
  return fitted(
    infos,
    ({ owners }) => owners.at(-1)?.id,
    ({ name, host, kind, keeper, partOf, owners }) => ({
      ...outOfReach(name, host),
      ...{ kind, keeper, partOf, owners: owners.slice(-1), reason: TOO_LONG_TO_LIST },
    }),
  )
}

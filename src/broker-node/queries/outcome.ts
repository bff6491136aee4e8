import { isDeepStrictEqual } from 'node:util'
import { certainReads } from '../../cep/field-check.js'
import { stampOf } from '../../client/since.js'
import type { Applied } from '../../protocol/queries.js'
import type { Compiled } from './compile.js'
import type { HostedQuery } from './hosted-query.js'
import type { Definition } from './stored.js'

export type Asked = Pick<Definition, 'queries' | 'owners'>

/** What applying the statement at `host` would do to the query that has its name, if there is one. */
export function outcomeOf(
  { name, plan, inputs, table, logic }: Compiled,
  known: Pick<HostedQuery, 'compiled' | 'info'> | undefined,
  host: string,
): Applied {
  const reads = certainReads(plan.inputReads)
  const base = { name, kind: table ? 'table' : 'query', host, inputs, table, reads } as const
  if (!known) return { ...base, action: 'created' }
  if (known.compiled?.logic === logic) {
    const hasSameOptions = isDeepStrictEqual(known.compiled.plan.options, plan.options)
    return { ...base, action: hasSameOptions ? 'unchanged' : 'updated' }
  }
  const place =
    replaysFrom(plan) === undefined ? 'it goes on from the same place in its input' : 'it reads history again'
  const { stateKeys } = known.info
  return {
    ...base,
    action: 'replaced',
    resets: `its state (${stateKeys} ${stateKeys === 1 ? 'key' : 'keys'}) is discarded, and ${place}`,
  }
}

export function freshDefinition(
  { name, plan, inputs, tables }: Compiled,
  asked: Asked,
  startedAt: number,
): Omit<Definition, 'claimedAt'> {
  const from = replaysFrom(plan)
  const since = from === undefined ? undefined : stampOf(from, startedAt)
  const queries = inputs.filter((type) => asked.queries.includes(type))
  return { name, sql: plan.statement.sql, tables, queries, owners: asked.owners, startedAt, since }
}

/** A table holds what is retained of its input, unless it is told otherwise. */
function replaysFrom({ statement, options }: Compiled['plan']): string | undefined {
  const since = options.since ?? (statement.kind === 'table' ? 'start' : 'now')
  return since === 'now' ? undefined : since
}

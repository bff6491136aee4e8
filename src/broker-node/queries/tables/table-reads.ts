import { conjunctsOf } from '../../../cep/plan/inputs.js'
import { bareName } from '../../../cep/windows/clauses.js'
import { compileFilter, type Filter } from '../../../filters/filter.js'
import { toText } from '../../../filters/values.js'
import { answering, call, type Outcome } from '../../../protocol/circuits.js'
import { giveWay, sleep } from '../../../protocol/clock.js'
import { CovercastError } from '../../../protocol/errors.js'
import { queryClaim } from '../../../protocol/queries.js'
import { type TablePage, type TableRead, tablePageSchema, tableReadSchema } from '../../../protocol/tables.js'
import { matchFilter } from '../../../routing/matcher.js'
import { both } from '../../../security/access.js'
import type { QueryHost, QueryHostOptions } from '../host.js'
import type { HostedQuery } from '../hosted-query.js'
import { RowIndex } from './row-index.js'
import { readChanges } from './table-log.js'

/** A table that is further behind its input than this can mend is read as it stands. */
const CATCH_UP_MS = 10_000
const LONGEST_PAUSE_MS = 50
/** A table that is idle learns within so many turns of the event loop that nothing more has come. */
const QUICK_TURNS = 4

const indexes = new WeakMap<HostedQuery, RowIndex>()

/** `tables.read` is what clients ask of any broker, and `table.read` what that asks of the table's own. */
export function offerTableReads(host: QueryHost, options: QueryHostOptions): void {
  const { services } = options.router
  services.offer(
    'table.read',
    answering(tableReadSchema, (read) => pageOf(host, read, options)),
  )
  services.offer(
    'tables.read',
    answering(tableReadSchema, async (args, askers) => {
      await options.joined
      const request = { service: 'table.read', claim: queryClaim(args.name), args, askers }
      return call(services.open, request, tablePageSchema).catch((error) => {
        if (error.code !== 'not_found') throw error
        throw new CovercastError('not_found', `There is no table "${args.name}" in this network.`)
      })
    }),
  )
}

async function pageOf(host: QueryHost, read: TableRead, options: QueryHostOptions): Promise<Outcome> {
  const { name, after } = read
  const { log, router } = options
  const query = host.named(name)
  const { scope = '' } = read
  const filter = compileFilter(both(read.filter, scope))
  if (!query.compiled?.table && !log.keepsLatest(name)) {
    throw new CovercastError('bad_request', `"${name}" is a query, not a table; subscribe to it for its results.`)
  }
  if (!after) await caughtUp(query, host, options)
  const key = after ? undefined : keyPinnedBy(filter, query.compiled?.table?.keyColumns)
  if (key && !indexes.has(query)) indexes.set(query, new RowIndex(log, name))
  const found = key && (await indexes.get(query)!.rowsAt(key))
  const { block, latest, loss, to, more } = found ?? (await readChanges(log, name, after))
  if (loss) {
    const wayOut = 'remove the table and apply it again to rebuild it'
    throw new CovercastError('gap', `Some rows of the table "${name}" are gone (${loss.reason}); ${wayOut}.`)
  }
  const standing = [...latest.values()].filter((at) => at !== undefined).sort((a, b) => a - b)
  const picks = new Set(matchFilter(filter, router.name, block.select(standing)).map((index) => standing[index]!))
  const visible = after ? matchFilter(compileFilter(scope), router.name, block) : []
  const keys = new Set(visible.flatMap((at) => block.attributes(at)?.subject ?? []))
  const gone = [...keys].filter((subject) => !picks.has(latest.get(subject)!))
  return { value: { host: router.name, to, more, gone } satisfies TablePage, block: block.select([...picks]) }
}

/** The key that the filter asks for, if it sets each key column to a text or a number. */
function keyPinnedBy({ expression }: Filter, keyColumns: readonly string[] | null | undefined): unknown[] | undefined {
  const values = new Map<unknown, unknown>()
  for (const condition of conjunctsOf(expression)) {
    if (condition.kind !== 'compare' || condition.operator !== '=') continue
    const { left, right } = condition
    if (right.kind === 'literal' && toText(right.value) !== null) values.set(bareName(left), right.value)
  }
  const key = keyColumns?.map((column) => values.get(column))
  return key?.length && key.every((value) => value !== undefined) ? key : undefined
}

/** Waits until the table has stored the effect of all that was published before now, so that one reads what one wrote. */
async function caughtUp(query: HostedQuery, host: QueryHost, { log, clock }: QueryHostOptions): Promise<void> {
  const askedAt = log.now()
  const giveUpMs = clock.monotonic() + CATCH_UP_MS
  // No log can vouch for a millisecond that has not ended, and one that is asked in vain is asked later the next time.
  await sleep(clock, 1)
  for (let turn = 0; turn < QUICK_TURNS && query.resultsThrough() <= askedAt; turn++) await giveWay(clock)
  for (let pauseMs = 1; query.resultsThrough() <= askedAt; pauseMs = Math.min(pauseMs * 1.5, LONGEST_PAUSE_MS)) {
    const { state, waitingFor } = query.info
    if (host.isClosed || state === 'paused' || waitingFor.some(({ up }) => !up) || clock.monotonic() >= giveUpMs) return
    await sleep(clock, pauseMs)
  }
}

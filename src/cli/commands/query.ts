import { type Applied, type QueryInfo, rejectedType } from '../../protocol/queries.js'
import { type BrokerOptions, withClient } from '../broker.js'
import { warnOfMisspeltTypes, warnOfUnseenInputs } from '../filter-check.js'
import { byteSize, type ReportOptions, report, reportList } from '../output/reports.js'
import { counted, harmless, say, write } from '../terminal.js'
import { sqlIn } from '../user-code.js'

/** Each check samples the logs, so a long file has only its first statements checked. */
const CHECKED_LIMIT = 20

export async function apply(file: string, options: BrokerOptions & { dryRun?: boolean }): Promise<void> {
  const sql = await sqlIn(file)
  await withClient(options, async (client) => {
    const outcomes = await client.queries.apply(sql, { dryRun: options.dryRun })
    for (const applied of outcomes) await write(`${harmless(outcomeOf(applied, options.dryRun))}\n`)
    const names = new Set(outcomes.map(({ name }) => name))
    const inputs = new Set(outcomes.flatMap(({ inputs }) => inputs.filter((input) => !names.has(input))))
    await warnOfMisspeltTypes(client, [...inputs])
    for (const { name, reads } of outcomes.slice(0, CHECKED_LIMIT)) await warnOfUnseenInputs(client, name, reads)
  })
}

function outcomeOf({ kind, name, action, host, resets, plan }: Applied, dryRun: boolean | undefined): string {
  const outcome = `${kind} ${name} ${dryRun ? 'would be ' : ''}${action} at ${host}`
  return [resets ? `${outcome}: ${resets}` : outcome, ...(plan ? [plan] : [])].join('\n')
}

export function list(options: BrokerOptions & ReportOptions): Promise<void> {
  return withClient(options, async (client) =>
    reportList(await client.queries.list(), options, 'There are no queries.', summaryOf),
  )
}

export function show(name: string, options: BrokerOptions & ReportOptions): Promise<void> {
  return withClient(options, async (client) => {
    const query = await client.queries.show(name)
    await report(query, options, { ...summaryOf(query), reads: query.inputs.join(', ') }, [query.sql, query.plan])
    if (query.rowsIn === 0) await warnOfMisspeltTypes(client, query.inputs)
    await warnOfUnseenInputs(client, name, query.reads)
    if (query.rowsRejected > 0) say(`To see why rows were rejected: covercast sub ${rejectedType(name)} --since start`)
  })
}

function summaryOf(query: QueryInfo): Record<string, unknown> {
  const waits = query.waitingFor.map(
    ({ broker, up, behindMs }) => `${broker} (${up ? '' : 'down, '}${Math.round(behindMs / 1000)} s behind)`,
  )
  return {
    name: query.name,
    kind: query.kind,
    host: query.host,
    status: query.reason ? `${query.state}: ${query.reason}` : query.state,
    in: query.rowsIn,
    out: query.rowsOut,
    rejected: query.rowsRejected,
    state: `${counted(query.stateKeys, 'key')}, ${byteSize(query.stateBytes)}`,
    'waiting for': waits.join(', '),
  }
}

const order = (verb: 'pause' | 'resume' | 'remove') => (name: string, options: BrokerOptions) =>
  withClient(options, async (client) => {
    await client.queries[verb](name)
    say(`${name} is ${verb}d.`)
  })

export const pause = order('pause')
export const resume = order('resume')
export const remove = order('remove')

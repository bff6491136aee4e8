import { setTimeout as sleep } from 'node:timers/promises'
import { type Applied, type PartInfo, type QueryInfo, rejectedType } from '../../protocol/queries.js'
import { byteSize } from '../../protocol/size.js'
import { type BrokerOptions, withClient } from '../broker.js'
import { warnOfMisspeltTypes, warnOfUnseenInputs } from '../filter-check.js'
import { type ReportOptions, report, reportList } from '../output/reports.js'
import { tableOf } from '../output/tabular.js'
import { counted, harmless, say, write } from '../terminal.js'
import { sqlIn } from '../text-argument.js'

/** Each check samples the logs, so a long file has only its first statements checked. */
const CHECKED_LIMIT = 20
const NAMED_BROKERS = 8
const DRAIN_LOOK_MS = 200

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

function outcomeOf(
  { kind, name, action, host, brokers = [host], resets, note, plan }: Applied,
  dryRun: boolean | undefined,
): string {
  const outcome = `${kind} ${name} ${dryRun ? 'would be ' : ''}${action} at ${named(brokers)}`
  const remarks = [resets, note].filter(Boolean).join('; ')
  return [remarks ? `${outcome}: ${remarks}` : outcome, ...(plan ? [plan] : [])].join('\n')
}

function named(brokers: readonly string[]): string {
  if (brokers.length > NAMED_BROKERS) return counted(brokers.length, 'broker')
  return brokers.join(', ') || 'no source yet'
}

export function list(options: BrokerOptions & ReportOptions): Promise<void> {
  return withClient(options, async (client) =>
    reportList(await client.queries.list(), options, 'There are no queries.', summaryOf),
  )
}

export function show(name: string, options: BrokerOptions & ReportOptions): Promise<void> {
  return withClient(options, async (client) => {
    const query = await client.queries.show(name)
    const facts = { ...summaryOf(query), 'kept by': query.keeper ?? '', reads: query.inputs.join(', ') }
    await report(query, options, facts, [
      query.parts?.length ? tableOf(query.parts.map(partSummaryOf)) : '',
      query.sql,
      query.plan,
    ])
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
    host: query.parts ? named(query.parts.map(({ broker }) => broker)) : query.host,
    ...progressOf(query),
    'waiting for': waits.join(', '),
  }
}

const partSummaryOf = (part: PartInfo) => ({ part: part.broker, slots: part.slots?.join('-'), ...progressOf(part) })

function progressOf(query: QueryInfo | PartInfo): Record<string, unknown> {
  const status = query.reason ? `${query.state}: ${query.reason}` : query.state
  if (query.state === 'unreachable') return { status, in: '?', out: '?', rejected: '?', state: '?' }
  const state = `${counted(query.stateKeys, 'key')}, ${byteSize(query.stateBytes)}`
  return { status, in: query.rowsIn, out: query.rowsOut, rejected: query.rowsRejected, state }
}

/** Waits until all that can move has. Interrupting it leaves the broker draining. */
export function drain(broker: string, options: BrokerOptions & { undo?: boolean }): Promise<void> {
  return withClient(options, async (client) => {
    const ask = () => client.queries.drainage(broker)
    let found = await client.queries.drain(broker, { undo: options.undo })
    if (options.undo) return say(`${broker} takes queries again.`)
    for (let said = ''; found.moving.length > 0; found = await sleep(DRAIN_LOOK_MS).then(ask)) {
      const [{ name, reason } = found.moving[0]!] = found.moving.filter((query) => query.reason)
      const line = `Queries yet to move: ${found.moving.length}${reason ? `; ${name}: ${reason}` : ''}`
      if (line !== said) say(line)
      said = line
    }
    for (const { name, reason } of found.staying) say(`${name} stays: ${reason}.`)
    say(`${broker} is drained${found.staying.length > 0 ? ' of all else' : ''}.`)
  })
}

const order = (verb: 'pause' | 'resume' | 'remove') => (name: string, options: BrokerOptions) =>
  withClient(options, async (client) => {
    await client.queries[verb](name)
    say(`${name} is ${verb}d.`)
  })

export const pause = order('pause')
export const resume = order('resume')
export const remove = order('remove')

import type { DurableInfo } from '../../protocol/durables.js'
import { type BrokerOptions, withClient } from '../broker.js'
import { type ReportOptions, reportList } from '../output/reports.js'
import { say } from '../terminal.js'

export function list(options: BrokerOptions & ReportOptions): Promise<void> {
  return withClient(options, async (client) =>
    reportList(await client.durables.list(), options, 'There are no durable subscriptions.', summaryOf),
  )
}

function summaryOf(durable: DurableInfo): object {
  return {
    name: durable.name,
    kind: durable.shared ? 'group' : 'durable',
    host: durable.host,
    status: durable.reason ? `${durable.state}: ${durable.reason}` : durable.state,
    members: durable.members,
    lag: durable.lagExact ? durable.lag : `${durable.lag}+`,
    unacknowledged: durable.unacknowledged,
    types: durable.types.join(','),
    filter: durable.filter,
  }
}

export function seek(name: string, when: string, options: BrokerOptions): Promise<void> {
  return withClient(options, async (client) => {
    await client.durables.seek(name, when)
    say(`${name} is moved.`)
  })
}

export function remove(name: string, options: BrokerOptions & { host?: string }): Promise<void> {
  return withClient(options, async (client) => {
    await client.durables.remove(name, options)
    say(`${name} is removed.`)
  })
}

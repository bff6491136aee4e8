import { resolve } from 'node:path'
import type { LinkStatus } from '../../protocol/status.js'
import { type BrokerOptions, withClient } from '../broker.js'
import { byteSize, type ReportOptions, report } from '../output/reports.js'
import { tableOf } from '../output/tabular.js'
import { say } from '../terminal.js'

export function status(options: BrokerOptions & ReportOptions): Promise<void> {
  return withClient(options, async (client) => {
    const found = await client.status()
    const facts = {
      broker: found.name,
      'in reach': found.brokers.join(', '),
      'out of reach': found.unreachable.join(', '),
      'log position': found.position,
      subscriptions: found.subscriptions,
      'filters announced': found.announced,
    }
    await report(found, options, facts, [tableOf(found.links.map(summaryOf))])
  })
}

function summaryOf({ name, role, up, error, eventsIn, eventsOut, bytesIn, bytesOut, backlog }: LinkStatus): object {
  return {
    link: name,
    role,
    'events in': eventsIn,
    'events out': eventsOut,
    received: byteSize(bytesIn),
    sent: byteSize(bytesOut),
    backlog,
    status: up ? 'up' : `down${error ? `: ${error}` : ''}`,
  }
}

export function forget(broker: string, options: BrokerOptions): Promise<void> {
  return withClient(options, async (client) => {
    await client.forget(broker)
    say(`${broker} is forgotten.`)
  })
}

export function backup(folder: string, options: BrokerOptions): Promise<void> {
  const path = resolve(folder)
  return withClient(options, async (client) => {
    await client.backup(path)
    say(`Copied. To restore it: covercast serve --data ${path}`)
  })
}

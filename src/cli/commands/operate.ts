import { resolve } from 'node:path'
import { abridged } from '../../filters/source.js'
import type { CovercastError } from '../../protocol/errors.js'
import type { Overlay } from '../../protocol/inspection.js'
import { byteSize } from '../../protocol/size.js'
import type { LinkStatus } from '../../protocol/status.js'
import { type BrokerOptions, withClient } from '../broker.js'
import { type ReportOptions, report } from '../output/reports.js'
import { tableOf } from '../output/tabular.js'
import { counted, say } from '../terminal.js'

const LINKS_WIDTH = 60
const NO_OVERLAY: Omit<Overlay, 'name'> = { brokers: [], omitted: 0 }

export function status(options: BrokerOptions & ReportOptions): Promise<void> {
  return withClient(options, async (client) => {
    const found = await client.status()
    const facts = {
      broker: found.name,
      'log position': found.position,
      subscriptions: found.subscriptions,
      'filters announced': found.announced,
      'database replication': found.store?.replication ?? '',
      standbys: found.store ? found.store.standbys.join(', ') || 'none' : '',
    }
    const { brokers, omitted } = options.json ? NO_OVERLAY : await client.inspection.overlay().catch(unlessForbidden)
    const others = omitted > 0 ? `and ${counted(omitted, 'other broker')}` : ''
    await report(found, options, facts, [tableOf(found.links.map(summaryOf)), tableOf(brokers.map(rowOf)) + others])
  })
}

/** A leaf's own grant shows its links, but not the network beyond them. */
function unlessForbidden(error: CovercastError): typeof NO_OVERLAY {
  if (error.code !== 'forbidden') throw error
  return NO_OVERLAY
}

function rowOf({ name, reachable, report }: Overlay['brokers'][number]): object {
  const links = report?.links ?? []
  return {
    network: name,
    state: report ? 'up' : reachable ? 'no answer' : 'out of reach',
    clients: report?.clients,
    subscriptions: report?.subscriptions,
    queries: report?.queries,
    backlog: report && links.reduce((sum, { backlog }) => sum + backlog, 0),
    links: abridged(links.map((link) => (link.up ? link.name : `${link.name} (down)`)).join(', '), LINKS_WIDTH),
  }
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

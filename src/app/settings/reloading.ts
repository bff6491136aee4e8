import { isDeepStrictEqual } from 'node:util'
import type { BrokerNode, BrokerPart } from '../../broker-node/broker-node.js'
import type { PostgresGateway } from '../../gateways/postgres/gateway.js'
import { messageOf } from '../../protocol/errors.js'
import { type QueryFiles, readQueryFiles } from '../query-files.js'
import { readTls, type Tls } from './exposure.js'
import { type BrokerOptions, checkedSettings, type Settings } from './settings.js'

export interface Gateway extends BrokerPart {
  /** New connections get this certificate. Those that are open keep theirs. */
  renew?(tls: Tls): void
}

interface Running {
  readonly node: BrokerNode
  readonly started: Settings
  readonly gateways: readonly Gateway[]
  readonly queryFiles: QueryFiles
  readonly connectors: PostgresGateway
}

/** Gives a broker's `reload`. Reloads run one at a time, and each is logged. */
export function reloaderOf(running: Running): (options: BrokerOptions | Promise<BrokerOptions>) => Promise<string[]> {
  const { system } = running.node
  let turn: Promise<unknown> = Promise.resolve()
  return (options) => {
    const done = Promise.all([options, turn]).then(([next]) => reload(running, checkedSettings(next)))
    const logged = done.catch((error) => system.warn(`The settings were not reloaded. ${messageOf(error)}`))
    turn = Promise.all([turn, logged])
    return done
  }
}

/** The settings that differ, and are not among those `taken` by a reload. */
export function restartNeededFor(started: Settings, next: Settings, taken: ReadonlySet<keyof Settings>): string[] {
  const keys = Object.keys({ ...started, ...next }) as (keyof Settings)[]
  return keys.filter((key) => !taken.has(key) && !isDeepStrictEqual(started[key], next[key]))
}

async function reload({ node, started, gateways, queryFiles, connectors }: Running, next: Settings): Promise<string[]> {
  // All that can fail comes first, so that a bad file changes no link or certificate.
  const tls = await readTls(next.tls)
  await queryFiles.apply(await readQueryFiles(next.queries))
  await connectors.declare(next)
  const taken = new Set<keyof Settings>(['queries', 'captures', 'sinks'])
  if (node.links.dialler.relink(next.peers, next.hub)) taken.add('peers').add('hub')
  if (tls && started.tls) {
    for (const gateway of gateways) gateway.renew?.(tls)
    taken.add('tls')
  }
  const waiting = restartNeededFor(started, next, taken)
  node.system.info('The settings have been reloaded.')
  if (waiting.length > 0) node.system.warn(`These settings change only with a restart: ${waiting.join(', ')}.`)
  return waiting
}

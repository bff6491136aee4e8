import * as z from 'zod'
import { type BrokerReport, brokerReportSchema, type Overlay } from '../../protocol/inspection.js'
import { REPLY_TYPE } from '../../protocol/names.js'
import type { Askers } from '../../protocol/principal.js'
import type { Status } from '../../protocol/status.js'
import type { Router } from '../../routing/router.js'
import { Access } from '../../security/access.js'
import { tryAsking } from './asking.js'

const BROKERS_LIMIT = 300
const TYPES_LIMIT = 2000

/** Asks every broker in reach about its links. Past the limit, those nearest and those out of reach are kept. */
export async function surveyOverlay(router: Router): Promise<Overlay> {
  const known = await router.claims.survey()
  const distance = ({ name, reachable }: (typeof known)[number]): number => {
    const route = router.directory.routes.get(name)
    if (route === router.directory.own || (route?.listing?.name === name && route.listing.role !== 'leaf')) return 0
    return reachable ? 2 + (route?.hops ?? 1) : 1
  }
  const shown = known.toSorted((a, b) => distance(a) - distance(b) || a.name.localeCompare(b.name))
  const brokers = shown.slice(0, BROKERS_LIMIT).map(async ({ name, reachable }) => {
    const report = reachable
      ? await tryAsking(router, { service: 'overlay.here', to: name }, brokerReportSchema)
      : undefined
    return { name, reachable, report }
  })
  return { name: router.name, brokers: await Promise.all(brokers), omitted: known.length - brokers.length }
}

/** Past the limit, links in trouble are kept. The others are reported by their other ends. */
export function reportOf(
  { subscriptions, announced, position, links }: Status,
  rest: Pick<BrokerReport, 'atMs' | 'clients' | 'queries'>,
): BrokerReport {
  const worstFirst = links.toSorted((a, b) => Number(a.up) - Number(b.up) || b.backlog - a.backlog)
  return { ...rest, subscriptions, announced, position, links: worstFirst.slice(0, BROKERS_LIMIT) }
}

export async function knownTypes(router: Router, askers: Askers): Promise<string[]> {
  // A leaf has heard only of the logs that offer what it wants already.
  const open = router.hub()?.circuits.open
  const types = new Set(open && (await tryAsking(router, { service: 'types', askers }, z.array(z.string()), open)))
  const accesses = askers.map((asker) => new Access(asker))
  const mayRead = (type: string) => accesses.every((access) => access.readable(type) !== undefined)
  for (const entry of router.directory.routes.values()) {
    for (const type of entry.types)
      if (types.size < TYPES_LIMIT && type !== REPLY_TYPE && mayRead(type)) types.add(type)
  }
  return [...types].sort()
}

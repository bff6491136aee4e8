import { inputsOf, type PlanNode } from '../../cep/plan/node.js'
import { abridged } from '../../filters/source.js'
import { toText } from '../../filters/values.js'
import type { Clock } from '../../protocol/clock.js'
import { type Alerts, alertsSchema, type OpenAlert } from '../../protocol/inspection.js'
import { stringifyJson } from '../../protocol/json.js'
import type { Askers } from '../../protocol/principal.js'
import { claimedPart, claimedQuery } from '../../protocol/queries.js'
import { formatTime } from '../../protocol/time.js'
import type { Router } from '../../routing/router.js'
import { owns } from '../../security/access.js'
import type { QueryHost } from '../queries/host.js'
import type { HostedQuery } from '../queries/hosted-query.js'
import { tryAsking } from './asking.js'
import { inSlices } from './slices.js'

/** For each broker. Those beyond are counted. */
const LISTED_LIMIT = 500
const KEY_CHARACTERS = 200

export async function alertsEverywhere(router: Router, askers: Askers): Promise<Alerts> {
  const hosts = (await router.claims.survey()).filter(({ claims }) => claims.some(queryIn))
  const answers = hosts.map(async ({ name: host, claims }) => {
    const answer = await tryAsking(router, { service: 'query.alerts', to: host, askers }, alertsSchema)
    // Whose its queries are cannot be known either, so only those who own all are told of them.
    return (
      answer ?? (owns(askers, []) ? [...new Set(claims.map(queryIn))].flatMap((name) => outOfReach(name, host)) : [])
    )
  })
  return asWholes((await Promise.all(answers)).flat()).sort((a, b) => a.name.localeCompare(b.name))
}

/** Joins the parts of each query. One that is not running stays apart, since what it leaves out has to be said. */
function asWholes(parts: Alerts): Alerts {
  const wholes = new Map<string, Alerts[number]>()
  for (const part of parts) {
    const key = JSON.stringify([part.name, part.state === 'running' || part.host])
    const whole = wholes.get(key)
    wholes.set(
      key,
      whole
        ? {
            ...whole,
            raised: whole.raised + part.raised,
            pending: whole.pending + part.pending,
            alerts: [...whole.alerts, ...part.alerts].slice(0, LISTED_LIMIT),
          }
        : part,
    )
  }
  return [...wholes.values()]
}

const queryIn = (claim: string) => claimedQuery(claim) ?? claimedPart(claim)

const outOfReach = (name: string | undefined, host: string): Alerts =>
  name === undefined ? [] : [{ name, host, state: 'unreachable', raised: 0, pending: 0, alerts: [] }]

/** Read from the queries' state, so it is right whichever columns they select, and however long ago an alert was raised. */
export async function alertsHere(host: QueryHost, clock: Clock, askers: Askers): Promise<Alerts> {
  const queries = [...host.queries.values()].filter(
    ({ compiled, definition }) => compiled && hasAlert(compiled.plan.result.node) && owns(askers, definition.owners),
  )
  const all: Alerts = []
  for (const query of queries) all.push(await alertsOf(query, clock, Math.ceil(LISTED_LIMIT / queries.length)))
  return all
}

const hasAlert = (node: PlanNode): boolean =>
  (node.kind === 'keyed' && node.operator.alertOf !== undefined) || inputsOf(node).some(hasAlert)

async function alertsOf(query: HostedQuery, clock: Clock, limit: number): Promise<Alerts[number]> {
  const counts = { raised: 0, pending: 0 }
  const listed = { raised: [] as OpenAlert[], pending: [] as OpenAlert[] }
  await inSlices(clock, query.alerts(), ({ key, raised, changesAtMs }) => {
    const kind = raised ? 'raised' : changesAtMs === undefined ? undefined : 'pending'
    if (!kind || counts[kind]++ >= limit) return
    listed[kind].push({
      key: key.map((part) => abridged(toText(part) ?? stringifyJson(part), KEY_CHARACTERS)),
      raised: raised && { ...raised, id: abridged(raised.id, 2 * KEY_CHARACTERS) },
      changesAt: changesAtMs === undefined ? undefined : formatTime(changesAtMs),
    })
  })
  const { name, host, state } = query.info
  return { name, host, state, ...counts, alerts: [...listed.raised, ...listed.pending].slice(0, limit) }
}

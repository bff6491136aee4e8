import type * as Inspection from '../../protocol/inspection.js'
import type { Applied, QueryDetails, QueryInfo } from '../../protocol/queries.js'
import type { Mark } from '../mark.js'

const TOKEN_KEY = 'covercast.token'

export class ApiError extends Error {
  constructor(
    readonly code: string,
    message: string,
  ) {
    super(message)
  }
}

/** The token is kept for this tab alone, and travels only in a header. */
export const session = {
  onUnauthorized(_reason: string): void {},
  get token(): string | null {
    return sessionStorage.getItem(TOKEN_KEY)
  },
  set token(token: string | null) {
    if (token === null) sessionStorage.removeItem(TOKEN_KEY)
    else sessionStorage.setItem(TOKEN_KEY, token)
  },
}

/** Paths are relative, so that the console works under any prefix of a proxy. */
export async function send(path: string, init: RequestInit = {}): Promise<Response> {
  const headers = new Headers(init.headers)
  if (session.token) headers.set('authorization', `Bearer ${session.token}`)
  const response = await fetch(path, { ...init, headers, cache: 'no-store' }).catch(() => undefined)
  if (response?.ok) return response
  const { code, message } = (await response?.json().catch(() => undefined)) ?? {
    code: 'offline',
    message: 'The broker is not answering.',
  }
  if (code === 'unauthorized') session.onUnauthorized(message)
  throw new ApiError(code, message)
}

const get = async <Value>(path: string): Promise<Value> => (await send(path)).json()

async function post<Value>(path: string, body: object): Promise<Value> {
  const headers = { 'content-type': 'application/json' }
  return (await send(path, { method: 'POST', headers, body: JSON.stringify(body) })).json()
}

const at = (broker: string) => `?${new URLSearchParams({ broker })}`
const queryPath = (name: string) => `v1/queries/${encodeURIComponent(name)}`

export const api = {
  broker: () => get<{ name: string }>('console/api/broker'),
  overlay: () => get<Inspection.Overlay>('console/api/overlay'),
  types: () => get<string[]>('console/api/types'),
  alerts: () => get<Inspection.Alerts>('console/api/alerts'),
  demands: (broker: string) => get<Inspection.Demands>(`console/api/demands${at(broker)}`),
  forest: (broker: string, request: Inspection.ForestRequest) =>
    post<Inspection.ForestPage>(`console/api/forest${at(broker)}`, request),
  recent: (request: Inspection.RecentRequest) => post<Inspection.RecentEvent[]>('console/api/recent', request),
  trial: (request: Inspection.TrialRequest) => post<Inspection.Trial>('console/api/trial', request),
  marks: (types: string[], filter: string) => post<Mark[]>('console/api/marks', { types, filter }),
  brokerNames: async () => (await get<{ brokers: string[] }>('v1/status')).brokers,
  queries: () => get<QueryInfo[]>('v1/queries'),
  query: (name: string) => get<QueryDetails>(queryPath(name)),
  apply: (sql: string, dryRun: boolean) => post<Applied[]>('v1/queries', { sql, dryRun }),
  order: (name: string, verb: 'pause' | 'resume') => send(`${queryPath(name)}/${verb}`, { method: 'POST' }),
  remove: (name: string) => send(queryPath(name), { method: 'DELETE' }),
}

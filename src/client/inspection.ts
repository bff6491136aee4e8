import * as z from 'zod'
import {
  type Alerts,
  alertsSchema,
  type Demands,
  demandsSchema,
  type ForestPage,
  type ForestRequest,
  forestPageSchema,
  type Overlay,
  overlaySchema,
  type RecentEvent,
  type RecentRequest,
  recentEventsSchema,
  type Trial,
  type TrialRequest,
  trialSchema,
} from '../protocol/inspection.js'
import type { BrokerConnection } from './broker-connection.js'

/** What the console shows. Each answer is bounded, and none of these changes anything. */
export interface Inspection {
  overlay(): Promise<Overlay>
  /** The types that have been published, of those that this client may read. */
  types(): Promise<string[]>
  /** The types that are wanted at a broker. */
  demands(broker?: string): Promise<Demands>
  forest(request: ForestRequest, broker?: string): Promise<ForestPage>
  /** The last matching events in the logs, oldest first. */
  recent(request: RecentRequest): Promise<RecentEvent[]>
  /** Runs the last statement over recent history, and publishes nothing. */
  trial(request: TrialRequest): Promise<Trial>
  alerts(): Promise<Alerts>
}

export function inspectionOver(connection: BrokerConnection): Inspection {
  const ask = async <Value>(service: string, schema: z.ZodType<Value>, args?: unknown, to?: string) =>
    (await connection.call({ service, args, to }, schema)).value
  return {
    overlay: () => ask('overlay', overlaySchema),
    types: () => ask('types', z.array(z.string())),
    demands: (broker) => ask('demands', demandsSchema, undefined, broker),
    forest: (request, broker) => ask('forest', forestPageSchema, request, broker),
    recent: (request) => ask('recent', recentEventsSchema, request),
    trial: (request) => ask('queries.trial', trialSchema, request),
    alerts: () => ask('queries.alerts', alertsSchema),
  }
}

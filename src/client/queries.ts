import * as z from 'zod'
import {
  type Applied,
  appliedSchema,
  type Drainage,
  drainageSchema,
  type QueryDetails,
  type QueryInfo,
  queryDetailsSchema,
  queryInfoSchema,
} from '../protocol/queries.js'
import type { BrokerConnection } from './broker-connection.js'
import { checkApplyOptions } from './option-checks.js'

/** The queries and tables of the whole network, from whichever broker the client is connected to. */
export interface Queries {
  /**
   * Creates or changes each statement's query. None is touched unless all are sound. Once it resolves, they get every
   * event published afterwards.
   *
   * ```ts
   * await client.queries.apply('CREATE QUERY dips AS SELECT * FROM trades WHERE price < 100')
   * ```
   */
  apply(sql: string, options?: { dryRun?: boolean }): Promise<Applied[]>
  list(): Promise<QueryInfo[]>
  show(name: string): Promise<QueryDetails>
  /** The query keeps its state and its place in the logs. */
  pause(name: string): Promise<void>
  /** It goes on from where it paused, or from past the gap that paused it. */
  resume(name: string): Promise<void>
  /** Its state goes; the results that it has published stay. */
  remove(name: string): Promise<void>
  /**
   * Has a broker give its queries to the others, and take no more until that is undone. It resolves at once, with what
   * is yet to move.
   */
  drain(broker: string, options?: { undo?: boolean }): Promise<Drainage>
  /** How far draining the broker has got. */
  drainage(broker: string): Promise<Drainage>
}

export function queriesOver(connection: BrokerConnection): Queries {
  const ask = async <Value>(verb: string, args: unknown, schema: z.ZodType<Value>) =>
    (await connection.call({ service: `queries.${verb}`, args }, schema)).value
  const order = (verb: string) => async (name: string) => void (await ask(verb, { name }, z.unknown()))
  return {
    async apply(sql, options) {
      checkApplyOptions(options)
      return ask('apply', { sql, dryRun: options?.dryRun }, z.array(appliedSchema))
    },
    list: () => ask('list', {}, z.array(queryInfoSchema)),
    show: (name) => ask('show', { name }, queryDetailsSchema),
    pause: order('pause'),
    resume: order('resume'),
    remove: order('remove'),
    drain: async (to, { undo } = {}) =>
      (await connection.call({ service: 'drain', to, args: { name: to, isOn: !undo } }, drainageSchema)).value,
    drainage: async (to) => (await connection.call({ service: 'drainage', to }, drainageSchema)).value,
  }
}

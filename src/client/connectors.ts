import * as z from 'zod'
import {
  type CaptureInfo,
  type CaptureOptions,
  type ConnectorKind,
  captureInfoSchema,
  captureSpecSchema,
  connectorClaim,
  type SinkInfo,
  type SinkOptions,
  sinkInfoSchema,
  sinkSpecSchema,
} from '../protocol/connectors.js'
import { CovercastError } from '../protocol/errors.js'
import { checked } from '../protocol/frame.js'
import type { BrokerConnection } from './broker-connection.js'

/** The network's captures, or its sinks. They are for administrators. */
interface Connectors<Options, Info> {
  /**
   * The broker that the client is connected to keeps it. Adding one again as it is changes only its URL.
   *
   * @example await client.captures.add({ name: 'shop', url, tables: ['orders', 'customers'] })
   * @example await client.sinks.add({ name: 'board', url, table: 'big_trades', types: 'trades', filter: 'size > 1000' })
   */
  add(options: Options): Promise<void>
  list(): Promise<Info[]>
  /** Also removes what it keeps in the database. With `force`, it goes even if that cannot be done. */
  remove(name: string, options?: { force?: boolean }): Promise<void>
}

export type Captures = Connectors<CaptureOptions, CaptureInfo>
export type Sinks = Connectors<SinkOptions, SinkInfo>

export function capturesOver(connection: BrokerConnection): Captures {
  return connectorsOver(connection, 'capture', captureInfoSchema, (options) =>
    checked(options, captureSpecSchema, faultIn('capture')),
  )
}

export function sinksOver(connection: BrokerConnection): Sinks {
  return connectorsOver(connection, 'sink', sinkInfoSchema, (options) => {
    const spec = checked(options, sinkSpecSchema, faultIn('sink'))
    return { ...spec, filter: connection.sealer?.conceal(spec.types, spec.filter) ?? spec.filter }
  })
}

const faultIn = (kind: ConnectorKind) => (reason: string) => new CovercastError('bad_request', `Bad ${kind}: ${reason}`)

function connectorsOver<Options, Info>(
  connection: BrokerConnection,
  kind: ConnectorKind,
  infoSchema: z.ZodType<Info>,
  specOf: (options: Options) => object,
): Connectors<Options, Info> {
  return {
    async add(options) {
      await connection.call({ service: `${kind}s.add`, args: specOf(options) }, z.unknown())
    },
    list: async () => (await connection.call({ service: `${kind}s.list` }, z.array(infoSchema))).value,
    async remove(name, { force } = {}) {
      const request = { service: `${kind}s.remove`, claim: connectorClaim(kind, name), args: { name, force } }
      await connection.call(request, z.unknown())
    },
  }
}

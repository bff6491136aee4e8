import type { BrokerNode, BrokerPart } from '../../broker-node/broker-node.js'
import {
  type CaptureSpec,
  captureInfoSchema,
  captureSpecSchema,
  type SinkSpec,
  sinkInfoSchema,
  sinkSpecSchema,
} from '../../protocol/connectors.js'
import { Connectors, type Kind } from './connectors.js'

const CAPTURES: Kind<CaptureSpec> = {
  name: 'capture',
  specSchema: captureSpecSchema,
  infoSchema: captureInfoSchema,
  make: async (node, record) => new (await import('./capture/capture.js')).Capture(node, 'capture', record),
}

const SINKS: Kind<SinkSpec> = {
  name: 'sink',
  specSchema: sinkSpecSchema,
  infoSchema: sinkInfoSchema,
  make: async (node, record) => new (await import('./sink/sink.js')).Sink(node, 'sink', record),
}

export interface PostgresGateway extends BrokerPart {
  /** Adds those of a broker's settings. */
  declare(settings: { captures: readonly CaptureSpec[]; sinks: readonly SinkSpec[] }): Promise<void>
}

/** Starts the captures and sinks that the broker's store holds. */
export async function openConnectors(node: BrokerNode): Promise<PostgresGateway> {
  const captures = await Connectors.open(node, CAPTURES)
  const sinks = await Connectors.open(node, SINKS).catch(async (error) => {
    await captures.stop()
    throw error
  })
  return {
    async declare(settings) {
      await captures.declare(settings.captures)
      await sinks.declare(settings.sinks)
    },
    async stop() {
      await Promise.all([captures.stop(), sinks.stop()])
    },
  }
}

import type { BrokerNode } from '../../broker-node/broker-node.js'
import { CovercastError } from '../../protocol/errors.js'
import { Connection } from './connection.js'
import { type Listener, type ListenerOptions, listen } from './listener.js'
import { Sessions } from './sessions.js'

export interface MqttGateway extends Pick<Listener, 'address' | 'renew'> {
  /** Call before the broker stops, so that wills and sessions are stored. */
  stop(): Promise<void>
}

/** Serves MQTT 3.1, 3.1.1 and 5. Each device is a client of the broker, with the rights of its token. */
export async function openMqttGateway(node: BrokerNode, options: ListenerOptions): Promise<MqttGateway> {
  const sessions = await Sessions.open(node)
  const connections = new Set<Connection>()
  let stopping: CovercastError | undefined
  const listener = await listen(options, (stream) => {
    if (stopping) return void stream.destroy()
    const connection = new Connection(stream, node, sessions)
    connections.add(connection)
    void connection.ended.then(() => connections.delete(connection))
  }).catch(async (error) => {
    await sessions.stop()
    throw error
  })
  return {
    address: listener.address,
    renew: listener.renew,
    async stop() {
      stopping = new CovercastError('stopping', 'The broker is stopping.')
      await Promise.all([...[...connections].map((connection) => connection.end(stopping)), listener.close()])
      await sessions.stop()
    },
  }
}

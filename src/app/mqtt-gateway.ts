import type { BrokerNode } from '../broker-node/broker-node.js'
import { type MqttGateway, openMqttGateway } from '../gateways/mqtt/gateway.js'
import { parseAddress } from '../transport/address.js'
import { readTls } from './settings/exposure.js'
import type { Settings } from './settings/settings.js'
import { claimingPort } from './spare-ports.js'

export async function serveMqtt(node: BrokerNode, address: string, settings: Settings): Promise<MqttGateway> {
  const tls = await readTls(settings.tls)
  const hosts = [...settings.allowHosts, parseAddress(address).host]
  const welcome = { origins: settings.allowOrigins, hosts, cert: tls?.cert }
  return claimingPort(address, () => openMqttGateway(node, { address, tls, welcome }))
}

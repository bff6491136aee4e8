// The process of a worker broker. `workers.ts` starts it.
import { once } from 'node:events'
import { setTimeout as sleep } from 'node:timers/promises'
import type { BrokerNode } from '../../broker-node/broker-node.js'
import { call } from '../../protocol/circuits.js'
import { messageOf } from '../../protocol/errors.js'
import { isReservedType } from '../../protocol/names.js'
import { drainageSchema } from '../../protocol/queries.js'
import { assembleBroker } from '../assembly.js'
import { tuneCollector } from '../collector.js'
import { loadFunctions } from '../functions-module.js'
import type { WorkerNews, WorkerOrder } from './workers.js'

/** Time for the keepers to reach it, and for it to hear of any work that they still mean it to have. */
const EMPTY_CHECK_MS = 2000

const tell = (news: WorkerNews) => process.connected && process.send!(news, () => {})

async function isEmpty({ router, log }: BrokerNode): Promise<boolean> {
  const { value } = await call(router.services.open, { service: 'drainage' }, drainageSchema)
  if (value.moving.length + value.staying.length > 0) return false
  const types = [...log.types].filter((type) => !isReservedType(type))
  const { block, more } = await log.read({ stamp: 0 }, types, 1)
  return block.count === 0 && !more
}

async function reportWhenEmpty(node: BrokerNode): Promise<void> {
  do await sleep(EMPTY_CHECK_MS)
  while (!(await isEmpty(node).catch(() => false)))
  tell('empty')
}

async function work({ settings, functionsModule, isSurplus }: WorkerOrder, ended: Promise<unknown>): Promise<void> {
  const functions = await loadFunctions(functionsModule)
  const node = await assembleBroker({ ...settings, functions }, { isLeaving: isSurplus })
  await node.joined
  tell('ready')
  if (isSurplus) void reportWhenEmpty(node)
  await ended
  await node.stop()
}

tuneCollector()
// A terminal sends these to every process of the command. The broker that started this one decides.
for (const signal of ['SIGINT', 'SIGHUP']) process.on(signal, () => {})
process.stderr.on('error', () => {})
const ended = Promise.race([once(process, 'disconnect'), once(process, 'SIGTERM')])
const [order] = await once(process, 'message')
await work(order, ended).catch((error) => {
  process.stderr.write(`${order.settings.name}: ${messageOf(error)}\n`)
  process.exitCode = 1
})
process.exit()

import { type ChildProcess, fork } from 'node:child_process'
import { once } from 'node:events'
import { readdir, rm } from 'node:fs/promises'
import { availableParallelism } from 'node:os'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { WORKERS_FOLDER } from '../../broker-node/backups.js'
import type { BrokerNode } from '../../broker-node/broker-node.js'
import { messageOf } from '../../protocol/errors.js'
import { workerName } from '../../protocol/names.js'
import { contextOf, dataFolderOf } from '../assembly.js'
import { moduleOf } from '../functions-module.js'
import { CORES_LIMIT, type Settings } from '../settings/settings.js'

const FIRST_RESTART_MS = 200
const LONGEST_RESTART_MS = 30_000
const STOP_WAIT_MS = 15_000
const LOOK_MS = 100

/** What a worker's process is sent as it starts. */
export interface WorkerOrder {
  readonly settings: Settings
  readonly functionsModule: string | undefined
  /** It is left from a start with more cores. */
  readonly isSurplus: boolean
}

/** A worker is `ready` once it has linked, and a surplus one is `empty` once it has no queries and no events. */
export type WorkerNews = 'ready' | 'empty'

/** Starts a worker for each core but the broker's own, and any others whose folders are there from before. */
export async function startWorkers(node: BrokerNode, settings: Settings): Promise<Worker[]> {
  const cores = settings.cores === 'all' ? Math.min(availableParallelism(), CORES_LIMIT) : settings.cores
  const name = node.gatekeeper ? node.name : settings.name
  const folder =
    settings.memory || settings.store ? undefined : join(dataFolderOf({ ...settings, name }), WORKERS_FOLDER)
  const wanted = Array.from({ length: cores - 1 }, (_, at) => at + 2)
  const found = folder ? await readdir(folder).catch(() => []) : []
  const numbers = new Set([...wanted, ...found.filter((each) => /^\d+$/.test(each)).map(Number)])
  const context = await contextOf(node.store)
  const workers = [...numbers].map((number) => {
    const own: Settings = {
      ...settings,
      name: workerName(node.name, number),
      dataDir: folder && join(folder, String(number)),
      listen: '127.0.0.1:0',
      peers: [node.address.replace(/^0\.0\.0\.0:/, '127.0.0.1:').replace(/^\[::\]:/, '[::1]:')],
      log: settings.log === 'silent' ? 'silent' : 'warn',
      functions: undefined,
      join: undefined,
      context,
    }
    return new Worker(node, { settings: own, functionsModule: moduleOf(settings.functions), isSurplus: number > cores })
  })
  await Promise.all(workers.map((worker) => worker.start()))
  return workers
}

/** A broker in a process of its own, which is started again if it ends. It ends when this process does, however that is. */
class Worker {
  private child: ChildProcess | undefined
  private restartMs = FIRST_RESTART_MS
  private restart: NodeJS.Timeout | undefined
  private isStopping = false
  private readonly name: string

  constructor(
    private readonly node: BrokerNode,
    private readonly order: WorkerOrder,
  ) {
    this.name = order.settings.name!
    if (!order.isSurplus) return
    node.system.info(
      `The worker "${this.name}" takes no more work. It runs until its results have passed their retention.`,
    )
  }

  /** Resolves when it is ready, or has failed this time. */
  start(): Promise<void> {
    const startMs = performance.now()
    const child = fork(new URL('./worker-main.js', import.meta.url), {
      execArgv: [],
      serialization: 'advanced',
      stdio: ['ignore', 'ignore', 'inherit', 'ipc'],
    })
    this.child = child
    child.on('error', (error) => this.node.system.warn(`The worker "${this.name}" failed: ${messageOf(error)}`))
    child.send(this.order)
    return new Promise((resolve) => {
      child.on('message', (news: WorkerNews) => {
        if (news === 'ready') resolve()
        else this.retire().catch((error) => this.node.system.warn(messageOf(error)))
      })
      child.once('exit', (status, signal) => {
        this.child = undefined
        if (!this.isStopping) this.restartAfter(performance.now() - startMs, signal ?? `status ${status}`)
        resolve()
      })
    })
  }

  async stop(): Promise<void> {
    const { child } = this
    this.isStopping = true
    clearTimeout(this.restart)
    if (!child) return
    const patience = setTimeout(() => child.kill('SIGKILL'), STOP_WAIT_MS)
    if (child.connected) child.disconnect()
    await once(child, 'exit').finally(() => clearTimeout(patience))
  }

  private restartAfter(ranMs: number, cause: string): void {
    this.restartMs = ranMs > LONGEST_RESTART_MS ? FIRST_RESTART_MS : Math.min(2 * this.restartMs, LONGEST_RESTART_MS)
    this.node.system.warn(`The worker "${this.name}" has ended (${cause}), and will be started again.`)
    this.restart = setTimeout(() => void this.start(), this.restartMs)
  }

  private async retire(): Promise<void> {
    const { router, system } = this.node
    await this.stop()
    while (router.directory.routes.get(this.name)?.reachable) await sleep(LOOK_MS, undefined, { ref: false })
    router.forget(this.name)
    await rm(this.order.settings.dataDir!, { recursive: true })
    system.info(`The worker "${this.name}" has nothing left, and is removed.`)
  }
}

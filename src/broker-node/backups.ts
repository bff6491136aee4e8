import { isAbsolute, join } from 'node:path'
import * as z from 'zod'
import { answering, call, errorOf, failureOf, type Party, type Service } from '../protocol/circuits.js'
import { coreOf, isWorkerOf } from '../protocol/names.js'
import type { QueryHost } from './queries/host.js'

/** Where a worker's data lies, within its broker's folder. */
export const WORKERS_FOLDER = 'workers'

const folderSchema = z.string().refine(isAbsolute, 'give the full path of the folder')

export function offerBackups(host: QueryHost): void {
  const { services } = host.context.router
  services.offer(
    'backup',
    answering(folderSchema, (folder) => backUpWithWorkers(folder, host).then(() => ({}))),
  )
  services.offer('backup.hold', holding(host))
}

/**
 * Workers hold state and results of the broker's queries. Theirs stand still from before the broker's copy begins until
 * they have been copied, so that no copy has read what another lacks.
 */
async function backUpWithWorkers(folder: string, { context, placements }: QueryHost): Promise<void> {
  const { router, store } = context
  const { open } = router.services
  const workers = [...router.directory.routes.keys()]
    .filter((name) => isWorkerOf(name, router.name) && placements.brokers.isPeer(name))
    .sort()
  const holds: Party[] = []
  const hold = (to: string) =>
    new Promise((data, reject) => {
      holds.push(open({ service: 'backup.hold', to }, { data, close: ({ failure }) => reject(errorOf(failure!)) }))
    })
  const copy = (to: string) =>
    call(open, { service: 'backup', to, args: join(folder, WORKERS_FOLDER, coreOf(to)) }, z.unknown())
  let own: Promise<void> | undefined
  try {
    for (const name of workers) await hold(name)
    await new Promise<void>((begun, reject) => {
      own = store.backup(folder, begun)
      own.then(begun, reject)
    })
    await Promise.all(workers.map(copy))
  } finally {
    for (const held of holds) held.close({})
    await own
  }
}

/** Speaks once the queries here stand still, and lets them go on when the circuit closes, however it does. */
const holding =
  (host: QueryHost): Service =>
  (_, caller) => {
    let close = () => {}
    const closed = new Promise<void>((resolve) => {
      close = resolve
    })
    host
      .inTurn(() => {
        caller.data(true)
        return host.context.scheduler.holdUntil(closed)
      })
      .catch((error) => caller.close({ failure: failureOf(error) }))
    return { data() {}, close: () => close() }
  }

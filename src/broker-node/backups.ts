import { isAbsolute, join } from 'node:path'
import { z } from 'zod'
import { answering, call } from '../protocol/circuits.js'
import { coreOf, isWorkerOf } from '../protocol/names.js'
import type { Router } from '../routing/router.js'
import type { Store } from '../storage/store.js'

/** Where a worker's data lies, within its broker's folder. */
export const WORKERS_FOLDER = 'workers'

/** A copy takes in the broker's workers, each a moment later, since they hold state and results of its queries. */
export function offerBackups({ services, directory, name }: Router, store: Store): void {
  const copyTo = async (folder: string) => {
    await store.backup(folder)
    for (const { name: to, listing } of [...directory.routes.values()]) {
      if (listing?.name !== to || listing.role !== 'peer' || !isWorkerOf(to, name)) continue
      await call(services.open, { service: 'backup', to, args: join(folder, WORKERS_FOLDER, coreOf(to)) }, z.unknown())
    }
    return {}
  }
  services.offer('backup', answering(z.string().refine(isAbsolute, 'give the full path of the folder'), copyTo))
}

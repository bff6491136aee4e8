import type { SystemEvents } from '../../broker-node/system-events.js'
import type { StoreStatus } from '../../protocol/status.js'
import type { PostgresLease } from '../../storage/postgres/lease.js'

export const REPLICATION_NEWS: Record<StoreStatus['replication'], string> = {
  synchronous: 'The database is replicating synchronously.',
  asynchronous: 'The database is replicating asynchronously, so its failover may lose acknowledged events.',
  none: 'The database has no replica, so it would not survive the loss of its disk.',
  waiting: 'The database is waiting for a synchronous replica, and nothing can be stored until it has one.',
}

/** Publishes `$sys.store` now that the broker is active, and whenever the database's replication changes. */
export function reportStore(system: SystemEvents, lease: PostgresLease, address: string): void {
  const report = (change: 'active' | 'replication', preface: string): void => {
    const { replication } = lease.status
    const level = replication === 'synchronous' ? 'info' : 'warn'
    system.publish('store', { change, address, replication }, preface + REPLICATION_NEWS[replication], level)
  }
  report('active', `The broker at ${address} is active. `)
  lease.on('status', (status, before) => status.replication !== before.replication && report('replication', ''))
}

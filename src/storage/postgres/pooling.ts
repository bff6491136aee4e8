import type { Client } from 'pg'
import { CovercastError } from '../../protocol/errors.js'
import { connectToPrimary, disconnect } from './connect.js'
import { withoutPassword } from './url.js'

const sessionOf = async (client: Client): Promise<number> =>
  (await client.query('SELECT pg_backend_pid() AS pid')).rows[0].pid

/**
 * A pooler in transaction mode lends one session to many clients. The lease's `synchronous_commit = off` would then
 * reach the log's commits, and other programs' too. It shows as a session that changes, or that two clients share.
 */
export async function refuseSharedSessions(url: string): Promise<void> {
  const clients: Client[] = []
  try {
    while (clients.length < 2) clients.push((await connectToPrimary(url, { application: 'covercast' })).client)
    const [one, other] = clients as [Client, Client]
    const [first, second, others, last] = [
      await sessionOf(one),
      await sessionOf(one),
      await sessionOf(other),
      await sessionOf(one),
    ]
    if (first === second && first === last && first !== others) return
    throw new CovercastError(
      'database_refused',
      `${withoutPassword(url)} is a pooler in transaction mode, through which commits would not be safe. Give the database's own address, or a pool in session mode.`,
    )
  } finally {
    for (const client of clients) disconnect(client)
  }
}

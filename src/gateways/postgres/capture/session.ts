import pg from 'pg'
import { disconnect } from '../../../storage/postgres/connect.js'
import { SPELLING_SETTINGS } from './spelling.js'

/** A snapshot takes as long as it takes, and must fail rather than miss the rows that a policy hides. */
export const SESSION_SETTINGS = `${SPELLING_SETTINGS};
  SET statement_timeout = 0; SET idle_in_transaction_session_timeout = 0; SET row_security = off`

/** A place in the database's log, from its spelling, such as `16/B374D848`. */
export function lsnOf(text: string): bigint {
  const [high, low] = text.split('/')
  return BigInt(`0x${high}${low!.padStart(8, '0')}`)
}

export const lsnText = (lsn: bigint): string => `${(lsn >> 32n).toString(16)}/${(lsn & 0xffffffffn).toString(16)}`

/** Runs `work` on a replication connection that ends with it, or with `signal`. */
export async function replicating<Result>(
  config: pg.ClientConfig,
  work: (client: pg.Client) => Promise<Result>,
  signal?: AbortSignal,
): Promise<Result> {
  const client = new pg.Client({ ...config, replication: 'database' } as pg.ClientConfig).on('error', () => {})
  const end = (): void => disconnect(client)
  try {
    await client.connect()
    signal?.throwIfAborted()
    signal?.addEventListener('abort', end)
    await client.query(SESSION_SETTINGS)
    return await work(client)
  } finally {
    signal?.removeEventListener('abort', end)
    end()
  }
}

import type pg from 'pg'
import { connectToPrimary, disconnect } from '../../../storage/postgres/connect.js'
import type { Slot } from './slot.js'

/** A database that a capture's URL named before, where its slot may still be. */
export interface FormerDatabase {
  url: string
  /** After this it is taken to be gone for good. */
  tryUntil: number
}

/** A replica, or a copy, has the same system identifier and oids, but was started at another time. */
const IDENTITY_QUERY = `SELECT extract(epoch FROM pg_postmaster_start_time()) || ' ' || current_database() AS identity`

export async function identityOf(client: pg.Client): Promise<string> {
  return (await client.query(IDENTITY_QUERY)).rows[0].identity
}

export interface Move {
  /** Undefined while the capture's present database cannot be reached. */
  presentIdentity(): Promise<string | undefined>
  slotOn(client: pg.Client): Slot
}

/** Removes what a capture left at `url`, unless that is still its database. False if that cannot be told yet. */
export async function vacate(url: string, { presentIdentity, slotOn }: Move): Promise<boolean> {
  const { client } = await connectToPrimary(url, { application: 'covercast capture' })
  try {
    const slot = slotOn(client)
    // In this order, a server that restarts between the two questions fails the second.
    const present = await presentIdentity()
    if (present === undefined) await slot.dropIfHoarding()
    else if (present !== (await identityOf(client))) await slot.dropFromThisDatabase()
    return present !== undefined
  } finally {
    disconnect(client)
  }
}

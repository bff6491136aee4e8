import type { Client } from '../../client/client.js'
import { messageOf } from '../../protocol/errors.js'
import { brokerCheck, credentialOf } from '../../security/credentials.js'
import { FOREIGN, type Membership } from '../../security/grants.js'
import type { Dial } from '../dial.js'
import { likelyContexts } from './contexts.js'

export function dialAs(membership: Membership, dial: Dial): Promise<Client> {
  return dial(async (identity) => ({
    grant: await credentialOf(membership, identity),
    verify: brokerCheck(membership, Date.now),
  }))
}

/** Tries this machine's networks until one is the broker's. There must be a context. */
export async function dialWithOwnGrant(dial: Dial): Promise<Client> {
  let foreign: unknown
  for (const { membership } of await likelyContexts()) {
    try {
      return await dialAs(membership, dial)
    } catch (error) {
      if (messageOf(error) !== FOREIGN) throw error
      foreign = error
    }
  }
  throw foreign
}

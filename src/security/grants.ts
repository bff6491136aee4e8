import * as z from 'zod'
import { principalSchema } from '../protocol/principal.js'
import { GrantError, keyPairSchema, publicKeySchema, Signed } from './signing.js'

export const FOREIGN = 'The grant belongs to another network. "covercast context ls" shows those on this machine.'

export const grantSchema = principalSchema.extend({
  network: publicKeySchema,
  /** Whoever has this key may name the grant's holder. A bearer token has none. */
  key: publicKeySchema.optional(),
  /** Until when a broker accepts a holder that it has not heard of. The authority's own grants have no such end. */
  joinBy: z.number().optional(),
})
export type Grant = z.infer<typeof grantSchema>

const statementSchema = z.discriminatedUnion('act', [
  z.object({ act: z.literal('revoked'), id: z.string(), name: z.string() }),
  z.object({ act: z.literal('renewed'), id: z.string(), name: z.string(), expiresAt: z.number() }),
])
export type Statement = z.infer<typeof statementSchema>

// The authority signs a grant, the grant's key a binding to the holder's key, and that a proof for one Noise identity.
export const grants = new Signed('grant', grantSchema)
export const bindings = new Signed('binding', z.object({ holder: publicKeySchema }))
export const proofs = new Signed('proof', z.object({ identity: z.string() }))
export const tokens = new Signed('token', grantSchema)
export const statements = new Signed('statement', statementSchema)

export const invitationSchema = z.object({
  networkName: z.string(),
  /** Brokers for the holder to connect to. */
  addresses: z.array(z.string()),
  grant: z.string(),
  key: keyPairSchema,
  /** The revocations and renewals that the holder should know from the start. */
  statements: z.array(z.string()),
})
export type Invitation = z.infer<typeof invitationSchema>

/** What a holder keeps once it has joined. `key` is its own, and the invitation's is gone. */
export const membershipSchema = invitationSchema.extend({ binding: z.string() })
export type Membership = z.infer<typeof membershipSchema>

export async function verifyGrant(kind: Signed<Grant>, text: string, network: string): Promise<Grant> {
  if (kind.peek(text).network !== network) throw new GrantError('foreign', FOREIGN)
  return kind.verify(text, network)
}

import { randomBytes } from 'node:crypto'
import * as z from 'zod'
import { ANY_TYPE } from '../protocol/names.js'

const secret = z.base64url().length(43, 'a key is 32 bytes, in base64url')
const field = z.string().regex(/^[^.]+(\.[^.]+)*$/, 'a field is a name, or names between dots')

/** What all who publish or read sealed fields share. No broker is ever given it. */
export const keyringSchema = z.strictObject({
  version: z.literal(1, 'this keyring is of a format version that is not known here'),
  /** By type, the fields that are sealed. One that is `matchable` also gets a token, by which filters can find it. */
  fields: z
    .record(z.string(), z.record(field, z.enum(['sealed', 'matchable'])))
    .refine((fields) => !(ANY_TYPE in fields), 'name each type whose fields are sealed; "*" cannot stand for them'),
  /** The last seals, and all open. */
  keys: z.array(z.strictObject({ id: z.string().regex(/^[\w-]{1,32}$/), secret })).min(1),
  /** It outlasts rotations, so that old and new events with one value keep one token. */
  tokenSecret: secret,
})
export type Keyring = z.infer<typeof keyringSchema>

const random = (bytes: number): string => randomBytes(bytes).toString('base64url')

export function newKeyring(fields: Keyring['fields']): Keyring {
  return rotated({ version: 1, fields, keys: [], tokenSecret: random(32) })
}

export function rotated(keyring: Keyring): Keyring {
  return { ...keyring, keys: [...keyring.keys, { id: random(6), secret: random(32) }] }
}

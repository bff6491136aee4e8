import { randomBytes } from 'node:crypto'
import type { z } from 'zod'
import { compileFilter } from '../filters/filter.js'
import { CovercastError } from '../protocol/errors.js'
import { checked } from '../protocol/frame.js'
import { GRANT_LIMIT } from '../protocol/line.js'
import { nameSchema } from '../protocol/names.js'
import { principalSchema, type Rule } from '../protocol/principal.js'
import { type Grant, grants, type Invitation, tokens } from './grants.js'
import { type KeyPair, newKeyPair } from './signing.js'

/** Leaves room in a hello for base64, the binding, the proof and a renewal. */
const CLAIMS_LIMIT_BYTES = GRANT_LIMIT / 2

const termsSchema = principalSchema.omit({ id: true }).extend({ name: nameSchema })
/** What a new grant is to say. */
export type Terms = z.input<typeof termsSchema>

const badGrant = (reason: string): Error => new CovercastError('bad_grant', `Cannot make the grant: ${reason}`)

/** Reads `readings`, or `readings where site = 'north'`. */
export function parseRule(text: string): Rule {
  const [, type, filter = ''] = /^\s*(\S+|.+?(?=\s+where\s))(?:\s+where\s+(\S.*?))?\s*$/is.exec(text) ?? []
  if (type === undefined || (filter === '' && /\s/.test(type))) {
    throw badGrant(`${JSON.stringify(text)} is not a right. Write TYPE, or "TYPE where FILTER".`)
  }
  return { type, filter }
}

function grantOf(terms: Terms, authority: KeyPair): Grant {
  const checkedTerms = checked(terms, termsSchema, badGrant)
  const { publish, subscribe, queries, admin } = checkedTerms.rights
  if (!admin && !queries && publish.length + subscribe.length === 0) {
    throw badGrant('it would allow nothing. Give it --publish, --subscribe, --queries or --admin.')
  }
  for (const { filter } of [...publish, ...subscribe]) if (filter) compileFilter(filter)
  if (Buffer.byteLength(JSON.stringify(checkedTerms)) > CLAIMS_LIMIT_BYTES) {
    throw badGrant(`its rights take more than ${CLAIMS_LIMIT_BYTES} bytes.`)
  }
  return { id: randomBytes(8).toString('hex'), ...checkedTerms, network: authority.x }
}

/** A grant for whoever first joins with its key. */
export async function issueInvitation(
  terms: Terms,
  authority: KeyPair,
  joinBy?: number,
): Promise<Pick<Invitation, 'grant' | 'key'>> {
  const key = await newKeyPair()
  return { grant: await grants.sign({ ...grantOf(terms, authority), key: key.x, joinBy }, authority), key }
}

/** A grant for whoever shows it to a gateway. */
export function issueToken(terms: Terms, authority: KeyPair): Promise<string> {
  return tokens.sign(grantOf(terms, authority), authority)
}

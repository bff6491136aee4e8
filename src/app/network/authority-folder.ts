import * as z from 'zod'
import { CovercastError } from '../../protocol/errors.js'
import { checked } from '../../protocol/frame.js'
import { nameSchema } from '../../protocol/names.js'
import { formatTime, UNIT_MS } from '../../protocol/time.js'
import { issueInvitation, issueToken, type Terms } from '../../security/authority.js'
import { acceptInvitation } from '../../security/credentials.js'
import {
  type Grant,
  grantSchema,
  grants,
  type Invitation,
  type Membership,
  type Statement,
  statements,
  tokens,
} from '../../security/grants.js'
import { Registry } from '../../security/registry.js'
import { keyPairSchema, newKeyPair } from '../../security/signing.js'
import { parseAddress } from '../../transport/address.js'
import { dialler } from '../dial.js'
import { orDefault } from '../settings/settings.js'
import { contextNamed, saveContext } from './contexts.js'
import { currentContext } from './current-context.js'
import { dialAs } from './dialling.js'
import { appendLines, createPrivate, homeFile, namesIn, readLines, readPrivate } from './home.js'

const ADMIN_LIFE_MS = 3650 * UNIT_MS.day
const STATEMENTS_PER_CALL = 1000

const networkSchema = z.object({ name: nameSchema, addresses: z.array(z.string()), key: keyPairSchema })
type Network = z.infer<typeof networkSchema>
const recordSchema = z.union([z.string(), grantSchema])

export type Issued = Grant & { state: 'valid' | 'expired' | 'revoked' }

/** A network's authority key, with the record of all that it has signed. */
export class AuthorityFolder {
  readonly network: Network
  private readonly issued: Grant[] = []
  private readonly registry = new Registry()

  /** Makes the key, and an administrator's context. Resolves with the key's path and the context's name. */
  static async create(name: string, addresses: string[]): Promise<{ path: string; context: string }> {
    for (const address of addresses) parseAddress(address)
    const network = checked({ name, addresses, key: await newKeyPair() }, networkSchema)
    const path = homeFile('networks', name)
    if (!(await createPrivate(path, JSON.stringify(network)))) {
      throw new CovercastError('refused', `The network "${name}" exists already. Give another name to make a second.`)
    }
    const folder = new AuthorityFolder(network)
    const membership = await folder.administrator(ADMIN_LIFE_MS)
    await folder.record(grants.peek(membership.grant))
    return { path, context: (await saveContext(`${name}/admin`, membership)).name }
  }

  /** By default the only network whose key is here, or else that of the current context. */
  static async open(wanted?: string): Promise<AuthorityFolder> {
    const names = await namesIn('networks')
    if (names.length === 0) {
      throw new CovercastError(
        'not_found',
        'No authority key is here. Run this where "covercast network init" was run, or run that first.',
      )
    }
    const networks = await Promise.all(
      names.map((name) => readPrivate(homeFile('networks', name), networkSchema, 'an authority key')),
    )
    const current = wanted === undefined ? await currentContext() : undefined
    const key = current && (await contextNamed(current.name)).grant.network
    const fitting = networks.filter((each) => (key ? each!.key.x === key : (wanted ?? each!.name) === each!.name))
    if (fitting.length !== 1)
      throw new CovercastError('not_found', `Say which network, with --network ${names.join(' or ')}.`)
    const folder = new AuthorityFolder(fitting[0]!)
    for (const record of await readLines(folder.path, recordSchema)) folder.remember(record)
    return folder
  }

  private constructor(network: Network) {
    this.network = network
  }

  list(): Issued[] {
    return this.issued.map((grant) => {
      const reason = this.registry.refusalOf(grant, Date.now())?.reason as 'expired' | 'revoked' | undefined
      return { ...grant, expiresAt: this.registry.expiryOf(grant), state: reason ?? 'valid' }
    })
  }

  /** `deliver` is given the secret before the grant is recorded, so that a failure leaves the name free. */
  async invite(
    terms: Terms,
    how: { token: boolean; joinBy: number; addresses?: string[] },
    deliver: (secret: string) => Promise<void>,
  ): Promise<void> {
    const { name, key, addresses } = this.network
    if (this.list().some((grant) => grant.name === terms.name && grant.state !== 'revoked')) {
      throw new CovercastError(
        'refused',
        `"${terms.name}" has a grant already. Renew it, or revoke it and invite again.`,
      )
    }
    if (how.token) {
      const token = await issueToken(terms, key)
      await deliver(token)
      return this.record(tokens.peek(token))
    }
    const invitation: Invitation = {
      networkName: name,
      addresses: how.addresses ?? addresses,
      ...(await issueInvitation(terms, key, how.joinBy)),
      statements: this.statementsFor(terms),
    }
    for (const address of invitation.addresses) parseAddress(address)
    await deliver(JSON.stringify(invitation, undefined, 2))
    await this.record(grants.peek(invitation.grant))
  }

  /** The latest grant of that name, or the one with that id. */
  find(name: string): Issued {
    const found = this.list().findLast((grant) => grant.name === name || grant.id === name)
    if (found) return found
    throw new CovercastError('not_found', `There is no grant "${name}". "covercast grants" lists them.`)
  }

  async revoke({ id, name, state }: Issued): Promise<void> {
    if (state !== 'revoked') await this.state({ act: 'revoked', id, name })
  }

  async renew({ id, name, state, expiresAt: before }: Issued, expiresAt: number): Promise<void> {
    if (state === 'revoked')
      throw new CovercastError('refused', `The grant of "${name}" is revoked for good. Invite it again.`)
    if (expiresAt <= before) {
      throw new CovercastError(
        'refused',
        `The grant of "${name}" lasts until ${formatTime(before)} already. Give a longer --for.`,
      )
    }
    await this.state({ act: 'renewed', id, name, expiresAt })
  }

  /** Hands every statement so far to a broker, which passes them on. Any that failed to get through before go too. */
  async announce(addresses = orDefault(this.network.addresses)): Promise<void> {
    const client = await dialAs(await this.administrator(UNIT_MS.day), dialler(addresses, { offlineMs: 1000 }))
    try {
      const all = this.registry.statements()
      for (let at = 0; at < all.length; at += STATEMENTS_PER_CALL)
        await client.announce(all.slice(at, at + STATEMENTS_PER_CALL))
    } finally {
      await client.close()
    }
  }

  private get path(): string {
    return homeFile('networks', this.network.name, '.jsonl')
  }

  private async administrator(lifeMs: number): Promise<Membership> {
    const { name, addresses, key } = this.network
    const terms: Terms = {
      name: 'admin',
      kind: 'client',
      rights: { admin: true },
      quota: {},
      expiresAt: Date.now() + lifeMs,
    }
    const invitation = { networkName: name, addresses, statements: this.statementsFor(terms) }
    return acceptInvitation({ ...invitation, ...(await issueInvitation(terms, key)) }, Date.now())
  }

  /** A client checks only brokers and leaves, so it is told only of them. */
  private statementsFor({ kind }: Terms): string[] {
    const serves = (each: Terms['kind']): boolean => each === 'broker' || each === 'leaf'
    const servers = new Set(this.issued.filter((grant) => serves(grant.kind)).map(({ id }) => id))
    return this.registry.statements().filter((text) => serves(kind) || servers.has(statements.peek(text).id))
  }

  private async state(statement: Statement): Promise<void> {
    await this.record(await statements.sign(statement, this.network.key))
  }

  private async record(record: string | Grant): Promise<void> {
    await appendLines(this.path, [record])
    this.remember(record)
  }

  private remember(record: string | Grant): void {
    if (typeof record === 'string') this.registry.addStatement(record)
    else this.issued.push(record)
  }
}

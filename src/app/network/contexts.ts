import { randomUUID } from 'node:crypto'
import { rename, rm } from 'node:fs/promises'
import { didYouMean } from '../../filters/source.js'
import { CovercastError } from '../../protocol/errors.js'
import { acceptInvitation } from '../../security/credentials.js'
import { type Grant, grants, invitationSchema, type Membership, membershipSchema } from '../../security/grants.js'
import { currentContext, switchContext } from './current-context.js'
import { createPrivate, homeFile, namesIn, readPrivate } from './home.js'

/** A grant that this user holds, under a name. */
export interface Context {
  name: string
  membership: Membership
  grant: Grant
}

/** Which grant to use. */
export interface GrantSource {
  /** The path of an invitation. Its first use saves a context, which later uses find. */
  invitation?: string
  /** The name of a context on this machine. */
  context?: string
}

/** Gives the membership that is kept elsewhere for a grant, or else keeps the one that `make` gives. */
export type KeepMembership = (grant: Grant, make: () => Promise<Membership>) => Promise<Membership>

async function readContext(name: string): Promise<Context | undefined> {
  const membership = await readPrivate(homeFile('contexts', name), membershipSchema, 'a context')
  return membership && { name, membership, grant: grants.peek(membership.grant) }
}

export async function listContexts(): Promise<Context[]> {
  return (await Promise.all((await namesIn('contexts')).map(readContext))).flatMap((context) => context ?? [])
}

export async function contextNamed(name: string): Promise<Context> {
  const context = await readContext(name)
  if (context) return context
  const advice = didYouMean(name, await namesIn('contexts')) || '. "covercast context ls" lists them.'
  throw new CovercastError('not_found', `There is no context "${name}"${advice}`)
}

/** Saves it under the name, or the first free one like it. Of two processes that join at once, both get the first's. */
export async function saveContext(wanted: string, membership: Membership): Promise<Context> {
  for (let count = 1; ; count++) {
    const name = count === 1 ? wanted : `${wanted}-${count}`
    await createPrivate(homeFile('contexts', name), JSON.stringify(membership))
    const context = await readContext(name)
    if (context?.membership.grant === membership.grant) return context
  }
}

/** Changes the brokers that a context goes to. */
export async function readdress({ name, membership }: Context, addresses: string[]): Promise<void> {
  const draft = homeFile('contexts', name, `.${randomUUID()}`)
  await createPrivate(draft, JSON.stringify({ ...membership, addresses }))
  await rename(draft, homeFile('contexts', name))
}

export async function removeContext(name: string): Promise<void> {
  await contextNamed(name)
  if ((await currentContext())?.name === name) await switchContext(undefined)
  await rm(homeFile('contexts', name))
}

/** `check` may refuse the grant before an invitation is used. */
export async function contextFrom(
  { invitation, context }: GrantSource,
  check?: (grant: Grant) => void,
  keep?: KeepMembership,
): Promise<Context> {
  if (invitation !== undefined && context !== undefined) {
    throw new CovercastError('bad_config', 'Give an invitation or a context, not both.')
  }
  const found = invitation === undefined ? await contextNamed(context!) : await join(invitation, check, keep)
  check?.(found.grant)
  return found
}

async function join(path: string, check?: (grant: Grant) => void, keep?: KeepMembership): Promise<Context> {
  if (path.trimStart().startsWith('{'))
    throw new CovercastError('bad_grant', 'Give the path of the invitation, not its text.')
  const invitation = await readPrivate(path, invitationSchema, 'an invitation')
  if (!invitation) throw new CovercastError('not_found', `There is no invitation at ${path}.`)
  const known = (await listContexts()).find(({ membership }) => membership.grant === invitation.grant)
  if (known) return known
  const grant = grants.peek(invitation.grant)
  const accept = async (): Promise<Membership> => {
    const accepted = await acceptInvitation(invitation, Date.now())
    check?.(grant)
    return accepted
  }
  const membership = await (keep?.(grant, accept) ?? accept())
  return saveContext(`${membership.networkName}/${grant.name}`, membership)
}

/** One context for each network, to be tried in turn: the current one, or else an administrator's, or the newest. */
export async function likelyContexts(): Promise<Context[]> {
  const current = (await currentContext())?.name
  const rank = ({ name, grant }: Context): number => (name === current ? 2 : Number(grant.rights.admin))
  const joinBy = ({ grant }: Context): number => grant.joinBy ?? Number.MAX_SAFE_INTEGER
  const all = (await listContexts()).sort((a, b) => rank(b) - rank(a) || joinBy(b) - joinBy(a))
  return all.filter((context) => context === all.find(({ grant }) => grant.network === context.grant.network))
}

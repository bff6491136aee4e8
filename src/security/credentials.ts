import { CovercastError, messageOf } from '../protocol/errors.js'
import type { Hello } from '../protocol/line.js'
import { isWorkerOf } from '../protocol/names.js'
import { formatTime } from '../protocol/time.js'
import {
  bindings,
  type Grant,
  grants,
  type Invitation,
  type Membership,
  proofs,
  statements,
  verifyGrant,
} from './grants.js'
import { Registry } from './registry.js'
import { altered, GrantError, newKeyPair } from './signing.js'

/** A grant, and the key that it has been bound to. */
export interface Held {
  grant: Grant
  holder: string
  /** The signed grant and binding, from which another broker can check the same. */
  evidence: [string, string]
}

/** Makes the holder's own key, and binds the invitation's grant to it. */
export async function acceptInvitation(invitation: Invitation, nowMs: number): Promise<Membership> {
  const grant = await grants.verify(invitation.grant, grants.peek(invitation.grant).network)
  if (grant.joinBy !== undefined && nowMs >= grant.joinBy) throw lapsed(grant)
  if (grant.key !== invitation.key.x) throw altered()
  const key = await newKeyPair()
  const binding = await bindings.sign({ holder: key.x }, invitation.key).catch(() => Promise.reject(altered()))
  return { ...invitation, key, binding }
}

export function lapsed({ name, joinBy }: Grant): GrantError {
  return new GrantError(
    'expired',
    `The invitation for "${name}" expired unused at ${formatTime(joinBy!)}. Ask for a new one.`,
  )
}

/** What a hello carries. It is no secret, as it is of use only to whoever has the Noise key of `identity`. */
export async function credentialOf({ grant, binding, key }: Membership, identity: string): Promise<string> {
  return [grant, binding, await proofs.sign({ identity }, key)].join(' ')
}

export async function verifyHeld(evidence: [string, string], network: string): Promise<Held> {
  const grant = await verifyGrant(grants, evidence[0], network)
  const { holder } = await bindings.verify(evidence[1], grant.key ?? '')
  return { grant, holder, evidence }
}

/** Checks every signature, and that a broker is what its grant says. A broker adds its latest renewal to its credential. */
export async function verifyHello(
  hello: Hello,
  remoteId: string,
  network: string,
): Promise<Held & { renewal?: string }> {
  if (hello.grant === undefined) throw new GrantError('missing', 'It belongs to no network.')
  const [grant = '', binding = '', proof = '', renewal] = hello.grant.split(' ')
  const held = await verifyHeld([grant, binding], network)
  const { name, kind } = held.grant
  if ((await proofs.verify(proof, held.holder)).identity !== remoteId) {
    throw new GrantError('misused', `The grant of "${name}" is bound to another identity.`)
  }
  if (hello.role !== 'client') {
    const fits = { peer: kind === 'broker', leaf: kind === 'leaf', hub: kind === 'broker' || kind === 'leaf' }
    const isWorker = kind === 'broker' && isWorkerOf(hello.name, name)
    if ((hello.name !== name && !isWorker) || !fits[hello.role]) {
      throw new GrantError(
        'misused',
        `The grant is for the ${kind} "${name}", not for a ${hello.role} named "${hello.name}".`,
      )
    }
  }
  if (renewal !== undefined) await statements.verify(renewal, network)
  return { ...held, renewal }
}

/** A client's check that it has reached a broker or a leaf of its own network. */
export function brokerCheck(
  membership: Membership,
  now: () => number,
): (hello: Hello, remoteId: string) => Promise<void> {
  const { network } = grants.peek(membership.grant)
  const registry = new Registry()
  for (const statement of membership.statements) registry.addStatement(statement)
  return async (hello, remoteId) => {
    try {
      if (hello.role !== 'hub') throw new GrantError('misused', 'It is not a broker.')
      const { grant, renewal } = await verifyHello(hello, remoteId, network)
      if (renewal) registry.addStatement(renewal)
      const refusal = registry.refusalOf(grant, now())
      if (refusal) throw refusal
    } catch (error) {
      throw new CovercastError(
        'untrusted',
        `The broker is not trusted by the network "${membership.networkName}". ${messageOf(error)}`,
      )
    }
  }
}

import { AuthorityFolder, type Issued } from '../../app/network/authority-folder.js'
import { createPrivate } from '../../app/network/home.js'
import { CovercastError, messageOf } from '../../protocol/errors.js'
import type { Rule } from '../../protocol/principal.js'
import { formatTime, UNIT_MS, validTime } from '../../protocol/time.js'
import { parseRule, type Terms } from '../../security/authority.js'
import { addressesOf, type BrokerOptions } from '../broker.js'
import { type ReportOptions, reportList } from '../output/reports.js'
import { say, write } from '../terminal.js'
import { UsageError } from '../usage-error.js'

const GRANT_LIFE_MS = 365 * UNIT_MS.day

interface NetworkOptions extends BrokerOptions {
  readonly network?: string
  readonly for?: number
}

interface InviteOptions extends NetworkOptions {
  readonly out?: string
  readonly token?: boolean
  readonly address?: string[]
  readonly joinWithin?: number
  readonly publish?: string[]
  readonly subscribe?: string[]
  readonly queries?: boolean
  readonly admin?: boolean
  readonly maxConnections?: number
  readonly maxSubscriptions?: number
  readonly maxRate?: number
  readonly maxQueryState?: number
}

export async function init(name: string, { address = [] }: { address?: string[] }): Promise<void> {
  const { path, context } = await AuthorityFolder.create(name, address)
  say(`The network "${name}" is made. Its authority key is ${path}: keep it safe, and keep a copy.`)
  say(`This user administers it, as the context "${context}". Next: covercast invite broker NAME`)
}

export async function invite(kind: Terms['kind'], name: string, options: InviteOptions): Promise<void> {
  const serves = kind === 'broker' || kind === 'leaf'
  const token = kind === 'device' || options.token === true
  if (token && serves) throw new UsageError(`A ${kind} joins with an invitation, and cannot use a token.`)
  if (token && (options.joinWithin !== undefined || options.address)) {
    throw new UsageError('A token is used as it is, so it takes no --join-within or --address.')
  }
  const terms = termsOf(kind, name, options)
  const joinBy = Math.min(timeAfter(options.joinWithin ?? UNIT_MS.day), terms.expiresAt)
  const out = options.out ?? `${encodeURIComponent(name)}.${token ? 'token' : 'invitation'}`
  const authority = await AuthorityFolder.open(options.network)
  await authority.invite(terms, { token, joinBy, addresses: options.address }, async (secret) => {
    if (out === '-') await write(`${secret}\n`)
    else if (!(await createPrivate(out, `${secret}\n`)))
      throw new UsageError(`${out} exists already. Remove it, or give --out.`)
  })
  const file = out === '-' ? 'FILE' : out
  if (token)
    say(
      `${out === '-' ? 'This' : out} is a secret: it lets anyone act as "${name}" until ${formatTime(terms.expiresAt)}.`,
    )
  else
    say(
      `Pass ${out === '-' ? 'this' : out} on privately. It works once, until ${formatTime(joinBy)}: covercast ${serves ? 'serve --join' : 'join'} ${file}`,
    )
}

function termsOf(kind: Terms['kind'], name: string, options: InviteOptions): Terms {
  const { publish = [], subscribe = [], queries, admin, maxQueryState } = options
  const quota = {
    connections: options.maxConnections,
    subscriptions: options.maxSubscriptions,
    eventsPerSecond: options.maxRate,
    queryStateBytes: maxQueryState && maxQueryState * 1e6,
  }
  const limited = queries || publish.length + subscribe.length > 0
  if (kind === 'broker' && (limited || Object.values(quota).some((value) => value !== undefined))) {
    throw new UsageError('A broker is trusted with everything. To hold one to rights and quotas, invite a leaf.')
  }
  if (admin && limited) throw new UsageError('--admin allows everything, so it takes no other rights.')
  const rights = {
    publish: publish.map(parseRule),
    subscribe: subscribe.map(parseRule),
    queries,
    admin: admin || kind === 'broker',
  }
  return { kind, name, rights, quota, expiresAt: timeAfter(options.for ?? GRANT_LIFE_MS) }
}

function timeAfter(lifeMs: number): number {
  const time = lifeMs > 0 ? validTime(Date.now() + Math.ceil(lifeMs)) : null
  if (time === null) throw new UsageError('Give a duration above 0 and within reason, such as 90d.')
  return time
}

export async function list(options: NetworkOptions & ReportOptions): Promise<void> {
  const issued = (await AuthorityFolder.open(options.network)).list()
  await reportList(issued, options, 'There are no grants.', ({ name, kind, key, state, expiresAt, rights }) => {
    const rules = (verb: string, all: Rule[]): string[] =>
      all.map(({ type, filter }) => `${verb} ${type}${filter && ` where ${filter}`}`)
    const some = [...rules('publish', rights.publish), ...rules('subscribe', rights.subscribe)]
    return {
      name,
      kind: key ? kind : `${kind} (token)`,
      state,
      expires: formatTime(expiresAt),
      rights: rights.admin ? 'all' : [...some, ...(rights.queries ? ['queries'] : [])].join('; '),
    }
  })
}

export function revoke(names: string[], options: NetworkOptions): Promise<void> {
  return act(names, options, 'revoked', (authority, grant) => authority.revoke(grant))
}

export function renew(names: string[], options: NetworkOptions): Promise<void> {
  const expiresAt = timeAfter(options.for ?? GRANT_LIFE_MS)
  return act(names, options, `renewed until ${formatTime(expiresAt)}`, (authority, grant) =>
    authority.renew(grant, expiresAt),
  )
}

async function act(
  names: string[],
  options: NetworkOptions,
  outcome: string,
  sign: (authority: AuthorityFolder, grant: Issued) => Promise<void>,
): Promise<void> {
  const authority = await AuthorityFolder.open(options.network)
  for (const grant of names.map((name) => authority.find(name))) await sign(authority, grant)
  await authority.announce(addressesOf(options)).catch((error) => {
    const message = `Not yet in force, as no broker has been told. Run this again, with --broker if need be. ${messageOf(error)}`
    throw new CovercastError('unreachable', message, { cause: error })
  })
  for (const name of names) say(`${name} is ${outcome}.`)
}

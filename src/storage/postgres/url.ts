import { unescape as decoded } from 'node:querystring'
import { CovercastError } from '../../protocol/errors.js'

/** `postgres://user:password@host1:5432,host2:5432/database?option=value`. A password may hold a bare `@`. */
const PARTS = /^postgres(?:ql)?:\/\/(?<account>[^/?#]*@)?(?<hosts>[^/?#]*)(?<rest>[/?][^#]*)?$/i
const HOST = /^(?:\[[\da-f:.]+\]|[\w.%-]*)(?::\d{1,5})?$/i
const HIDDEN = '***'

export const URL_ADVICE =
  'postgres://user@host:5432/database, with commas between several hosts. ' +
  'Put the password in PGPASSWORD or ~/.pgpass, or percent-encode its special characters, and any "@" in an option'

interface Parts {
  account: string
  hosts: string[]
  rest: string
  /** `rest`, up to the value of a password among its options. That may hold a bare `&`, and so run to the end. */
  open: string
}

function partsOf(url: string): Parts | undefined {
  const { account = '', hosts, rest = '' } = PARTS.exec(url)?.groups ?? {}
  if (!hosts?.split(',').every((host) => HOST.test(host))) return undefined
  // A later "@" may be the end of a password with a bare "/" or "?" in it, whose start was taken for a host or port.
  if (rest.includes('@') && (account + hosts + rest.slice(0, rest.lastIndexOf('@'))).includes(':')) return undefined
  const open = beforePassword(rest)
  return open === undefined ? undefined : { account, hosts: hosts.split(','), rest, open }
}

/** Undefined where a password is not an option of its own, as after a "&" that should be a "?". A server would quote it. */
function beforePassword(rest: string): string | undefined {
  for (const { 0: name, index } of rest.matchAll(/[^?&=]*=/g)) {
    if (!/password\s*=$/i.test(decoded(name))) continue
    const isOption = /^[^?]*\?([^?]*&)?$/.test(rest.slice(0, index))
    return isOption ? rest.slice(0, index + name.length) : undefined
  }
  return rest
}

export function isPostgresUrl(url: string): boolean {
  return partsOf(url) !== undefined
}

/** One URL for each of the hosts that `url` names. */
export function urlsByHost(url: string): string[] {
  const parts = partsOf(url)
  if (parts) return parts.hosts.map((host) => `postgres://${parts.account}${host}${parts.rest}`)
  throw new CovercastError('bad_database_url', `A database is named like ${URL_ADVICE}.`)
}

/** `url` as it may be shown. Text that cannot be read as a URL is hidden whole, as the password could be anywhere in it. */
export function withoutPassword(url: string): string {
  const parts = partsOf(url)
  if (!parts) return HIDDEN
  const account = parts.account.replace(/:.*@$/s, `:${HIDDEN}@`)
  return `postgres://${account}${parts.hosts.join(',')}${parts.open}${parts.open === parts.rest ? '' : HIDDEN}`
}

/** The same for URLs that differ only in their account and password. */
export function databaseOf(url: string): string | undefined {
  const parts = partsOf(url)
  if (!parts) return undefined
  return parts.hosts.join(',') + (parts.open === parts.rest ? parts.rest : parts.open.replace(/[?&][^?&]*$/, ''))
}

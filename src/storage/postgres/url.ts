import { CovercastError } from '../../protocol/errors.js'

/** `postgres://user:password@host1:5432,host2:5432/database?option=value`. A password may hold a bare `@`. */
const PARTS = /^postgres(?:ql)?:\/\/(?<account>[^/?#]*@)?(?<hosts>[^/?#]*)(?<rest>[/?][^#]*)?$/i
const HOST = /^(?:\[[\da-f:.]+\]|[\w.%-]*)(?::\d{1,5})?$/i
const SECRET_OPTION = /([?&](?:ssl)?password=)[^&]*/gi
const HIDDEN = '***'

export const URL_ADVICE =
  'postgres://user@host:5432/database, with commas between several hosts. ' +
  'Put the password in PGPASSWORD or ~/.pgpass, or percent-encode its special characters'

function partsOf(url: string): { account: string; hosts: string[]; rest: string } | undefined {
  const { account = '', hosts, rest = '' } = PARTS.exec(url)?.groups ?? {}
  // An "@" before any option's value is the end of a password with a bare "/" or "?" in it.
  if (hosts === undefined || /^[^?]*(\?[^=]*)?@/.test(rest)) return undefined
  return hosts.split(',').every((host) => HOST.test(host)) ? { account, hosts: hosts.split(','), rest } : undefined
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
  return `postgres://${account}${parts.hosts.join(',')}${parts.rest.replace(SECRET_OPTION, `$1${HIDDEN}`)}`
}

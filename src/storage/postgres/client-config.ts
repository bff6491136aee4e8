import type { ClientConfig } from 'pg'
import { CovercastError } from '../../protocol/errors.js'

export const CONNECT_TIMEOUT_MS = 3000
const KEEPALIVE_MS = 5000
const SYSTEM_ROOTS = 'sslrootcert=system'

/** What `pg` needs to reach the one host of `url`. If TLS is optional, a server that has none is used without it. */
export async function configOf(url: string, application: string): Promise<ClientConfig & { isTlsOptional: boolean }> {
  const [{ parse, toClientConfig }, { default: pgpass }] = await Promise.all([
    import('pg-connection-string'),
    import('pgpass'),
  ])
  const options = parse(withSslMode(url), { useLibpqCompat: true })
  const { password, ...given } = toClientConfig(options)
  async function findPassword(connection?: object): Promise<string> {
    const found = password || process.env.PGPASSWORD || (await new Promise((resolve) => pgpass(connection!, resolve)))
    if (typeof found === 'string') return found
    throw new CovercastError('database_refused', 'the server wants a password: put it in PGPASSWORD or ~/.pgpass')
  }
  return {
    application_name: application,
    connectionTimeoutMillis: Number(options.connect_timeout) * 1000 || CONNECT_TIMEOUT_MS,
    keepAlive: true,
    keepAliveInitialDelayMillis: KEEPALIVE_MS,
    ...given,
    password: findPassword,
    isTlsOptional: options.sslmode === 'prefer',
  }
}

/** Left to itself, `pg` uses no TLS where libpq prefers it, and takes `system` for a file's name. */
function withSslMode(url: string): string {
  const [server, query] = url.split(/\?(.*)/s)
  const options = query?.split('&') ?? []
  const has = (name: string): boolean => options.some((option) => option.startsWith(`${name}=`))
  const usual = process.env.PGSSLMODE || (has('sslrootcert') || has('sslnegotiation') ? 'verify-full' : 'prefer')
  // Of two values the last counts, and libpq trusts the system's roots only along with the host's name.
  if (options.includes(SYSTEM_ROOTS)) options.push('sslmode=verify-full')
  else if (!has('sslmode') && !has('ssl')) options.push(`sslmode=${usual}`)
  return `${server}?${options.filter((option) => option !== SYSTEM_ROOTS).join('&')}`
}

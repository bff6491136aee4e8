import { CovercastError, messageOf } from '../protocol/errors.js'

const NO_SUCH_HOST = 'no host of that name was found'
const NO_ROUTE = 'there is no route to that host'
const NOT_A_BROKER = 'what listens there does not answer as a Covercast broker. Is it the right port?'

const DIAL_REASONS: Record<string, string> = {
  ECONNREFUSED: 'nothing is listening there. Start one with "covercast serve", or check the address',
  ENOTFOUND: NO_SUCH_HOST,
  EAI_AGAIN: NO_SUCH_HOST,
  EHOSTUNREACH: NO_ROUTE,
  ENETUNREACH: NO_ROUTE,
  EMFILE: 'this process has too many open files. Raise "ulimit -n"',
  EncryptionFailedError: NOT_A_BROKER,
  UnsupportedProtocolError: NOT_A_BROKER,
  InvalidPeerIdError: "it has this broker's own identity",
}

const LISTEN_REASONS: Record<string, string> = {
  EADDRINUSE: 'the port is in use. Stop what is using it, or choose another port',
  EADDRNOTAVAIL: "that is not one of this machine's addresses",
  EAFNOSUPPORT: 'this machine has no IPv6',
  EACCES: 'permission denied. Choose a port above 1023',
  ENOTFOUND: NO_SUCH_HOST,
  EAI_AGAIN: NO_SUCH_HOST,
}

export function dialFailure(address: string, cause: unknown): CovercastError {
  const { code, name, message } = cause as NodeJS.ErrnoException
  const reason = /does not match expected|Expected remote peer/.test(message)
    ? 'the broker there has another identity than the address names'
    : /response: 403/.test(message)
      ? "it answered 403. If it is reached by a proxy's name, it needs --allow-host"
      : (DIAL_REASONS[code ?? name] ?? firstLine(cause))
  const kind = /dial self/.test(message) ? 'itself' : 'unreachable'
  return new CovercastError(kind, `Cannot reach a broker at ${address}: ${reason}`, { cause })
}

export function listenFailure(address: string, cause: unknown): CovercastError {
  // libp2p keeps the system's error only as text inside its own.
  const code = Object.keys(LISTEN_REASONS).find((known) => messageOf(cause).includes(known))
  const reason = code ? LISTEN_REASONS[code] : firstLine(cause)
  const kind = code === 'EADDRINUSE' ? 'address_in_use' : 'cannot_listen'
  return new CovercastError(kind, `Cannot listen on ${address}: ${reason}`, { cause })
}

function firstLine(error: unknown): string {
  return messageOf(error).split('\n', 1)[0]!
}

import { CovercastError } from '../../protocol/errors.js'

/** MQTT 5's reason codes, by the codes of our errors. */
const REASONS = new Map([
  ['malformed', 0x81],
  ['protocol', 0x82],
  ['bad_version', 0x84],
  ['bad_client_id', 0x85],
  ['bad_credentials', 0x86],
  ['unauthorized', 0x87],
  ['forbidden', 0x87],
  ['unavailable', 0x88],
  ['stopping', 0x8b],
  ['bad_method', 0x8c],
  ['silent', 0x8d],
  ['taken_over', 0x8e],
  ['bad_topic_filter', 0x8f],
  ['bad_topic', 0x90],
  ['bad_alias', 0x94],
  ['too_large', 0x95],
  ['limit', 0x97],
  ['disk_full', 0x97],
])

/** MQTT 3's CONNACK has fewer. For the rest, the server is unavailable. */
const RETURN_CODES = new Map([
  [0x84, 1],
  [0x85, 2],
  [0x86, 4],
  [0x87, 5],
])

export const NO_SUCH_SUBSCRIPTION = 0x11
export const FAILURE = 0x80
export const NO_SUCH_PACKET = 0x92
const REFUSED_HERE = 0x83

export function codeOf(error: unknown): string | undefined {
  return error instanceof CovercastError ? error.code : undefined
}

export function reasonOf(error: unknown): number {
  if (!(error instanceof CovercastError)) return FAILURE
  // An event that is refused alone comes back as text, with no code of its own.
  const isForbidden = error.code === 'refused' && /The grant of .* does not allow|are reserved/s.test(error.message)
  return REASONS.get(isForbidden ? 'forbidden' : error.code) ?? REFUSED_HERE
}

export function returnCodeOf(error: unknown): number {
  return RETURN_CODES.get(reasonOf(error)) ?? 3
}

export function violation(what: string): CovercastError {
  return new CovercastError('protocol', `The client broke the protocol: ${what}.`)
}

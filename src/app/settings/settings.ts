import * as z from 'zod'
import type { Functions } from '../../cep/functions.js'
import { captureSpecSchema, sinkSpecSchema } from '../../protocol/connectors.js'
import { CovercastError } from '../../protocol/errors.js'
import { checked } from '../../protocol/frame.js'
import { nameSchema } from '../../protocol/names.js'
import { ADDRESS_LIMIT } from '../../protocol/standbys.js'
import { parseDuration } from '../../protocol/time.js'
import { isPostgresUrl, URL_ADVICE } from '../../storage/postgres/url.js'
import { retentionSchema } from '../../storage/retention.js'
import { parseAddress } from '../../transport/address.js'
import { checkExposure } from './exposure.js'
import { type Shape, shapeOf, unknownKeys } from './keys.js'

export const DEFAULT_ADDRESS = '127.0.0.1:7420'

export const orDefault = (addresses: string[]): string[] => (addresses.length > 0 ? addresses : [DEFAULT_ADDRESS])

const oneOrMore = (what: string) =>
  z.union([z.string().transform((one) => [one]), z.array(z.string())], `give ${what}, or a list of them`).default([])

export const CORES_LIMIT = 64
const CORES = `give a number from 1 to ${CORES_LIMIT}, or "all"`

const addresses = oneOrMore('an address')
const pemFile = z.string('give both the certificate and its key (--tls-cert and --tls-key)').min(1)

const origin = z
  .url({ protocol: /^https?$/, error: 'give an origin, such as https://app.example.com' })
  .transform((url) => new URL(url).origin)

const settingsSchema = z.object({
  /** Unique in the network. By default the host's name and the port. */
  name: nameSchema.optional(),
  /** Where the log is kept. By default a folder under `./covercast-data`. */
  dataDir: z.string().min(1).optional(),
  /** Keeps the log in memory, so that it is lost when the broker stops. */
  memory: z.boolean().default(false),
  /** Keeps the log in PostgreSQL, where a second broker of the same name stands by to take it over. */
  store: z.string().refine(isPostgresUrl, `give a URL such as ${URL_ADVICE}`).optional(),
  listen: z.string().default(DEFAULT_ADDRESS),
  /** Where clients and brokers are told to find this one while it is a standby. By default where it listens. */
  advertise: z.string().max(ADDRESS_LIMIT).optional(),
  /** Where HTTP is served, or `false` for nowhere. By default on loopback, at the next port up. */
  http: z.union([z.string(), z.literal(false)], 'give HOST:PORT, or false').optional(),
  /** Where MQTT is served, over TCP and WebSocket. By default nowhere. */
  mqtt: z.string('give HOST:PORT').optional(),
  /** Web origins, such as `https://app.example.com`, whose pages may use this broker. */
  allowOrigins: z.array(origin).default([]),
  /** Further names by which HTTP may be reached, such as a proxy's. */
  allowHosts: z.array(z.hostname('give a host name, with no port')).default([]),
  /** Brokers to link with as equals. */
  peers: addresses,
  /** Makes this broker a leaf of the first of these that answers. */
  hub: addresses,
  /** How many of the host's cores split queries may use. A worker broker is started for each past the first. */
  cores: z.union([z.int(CORES).min(1, CORES).max(CORES_LIMIT, CORES), z.literal('all')], CORES).default(1),
  /** The path of an invitation, by which the broker belongs to a network. It may be given at every start. */
  join: z.string().min(1).optional(),
  /** The context that was saved when it joined, in place of the invitation. */
  context: z.string().min(1).optional(),
  /** The paths of a PEM certificate and its key, with which HTTP and MQTT are served over TLS. */
  tls: z.object({ cert: pemFile, key: pemFile }).optional(),
  retention: retentionSchema.optional(),
  /** How long a link may be silent before it is taken for dead, such as `'20s'`. */
  linkTimeout: z
    .string('give a duration with its unit, such as "20s"')
    .transform(parseDuration)
    .pipe(z.number('give a duration, such as "20s"').min(2000, 'it must be 2s or more'))
    .optional(),
  /** The least level of the lines written to standard error. */
  log: z.enum(['info', 'warn', 'silent']).default('silent'),
  /** By default text where standard error is a terminal, and otherwise JSON. */
  logFormat: z.enum(['json', 'text']).optional(),
  /** Files of statements, applied in this order at each start and reload. */
  queries: oneOrMore('a path'),
  /** PostgreSQL tables to follow, added at each start and reload. */
  captures: z.array(captureSpecSchema).default([]),
  /** PostgreSQL tables to write, added at each start and reload. */
  sinks: z.array(sinkSpecSchema).default([]),
  /** Functions of your own that queries on this broker may call. */
  functions: z.custom<Functions>().optional(),
})

export type BrokerOptions = z.input<typeof settingsSchema>
export type Settings = z.output<typeof settingsSchema>

let shape: Shape | undefined

export function settingsShape(): Shape {
  shape ??= shapeOf(settingsSchema)
  return shape
}

export function checkedSettings(options: BrokerOptions): Settings {
  const fail = (reason: string): Error => new CovercastError('bad_config', `Bad setting: ${reason}`)
  const unknown = unknownKeys(options, settingsShape())
  if (unknown.length > 0) throw fail(unknown.join('\nBad setting: '))
  const settings = checked(options, settingsSchema, fail)
  for (const address of [...settings.peers, ...settings.hub]) parseAddress(address)
  if (settings.advertise !== undefined) parseAddress(settings.advertise)
  if (settings.memory && settings.dataDir) throw fail('a broker keeps its log in memory or in a data folder, not both')
  if (settings.store && (settings.memory || settings.dataDir))
    throw fail(
      'a broker with a store keeps nothing in memory alone or in a data folder. "covercast restore" moves a folder there',
    )
  if (settings.hub.length > 0 && settings.peers.length > 0)
    throw fail('a broker with a hub is a leaf, and has no peers')
  if (settings.cores !== 1 && settings.hub.length > 0)
    throw fail('a leaf has no peers, so it cannot have workers on other cores')
  if (settings.cores !== 1 && settings.store)
    throw fail('a standby could not take over workers, so with a store, start each as a broker of its own')
  checkExposure(settings.listen, { inNetwork: isInNetwork(settings) })
  if (settings.mqtt !== undefined)
    checkExposure(settings.mqtt, { inNetwork: isInNetwork(settings), gateway: 'MQTT', tls: settings.tls })
  if (settings.http)
    checkExposure(settings.http, { inNetwork: isInNetwork(settings), gateway: 'HTTP', tls: settings.tls })
  return settings
}

export function isInNetwork({ join, context }: Settings): boolean {
  return join !== undefined || context !== undefined
}

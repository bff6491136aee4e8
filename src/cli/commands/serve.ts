import { dirname, resolve } from 'node:path'
import { startBroker } from '../../app/start-broker.js'
import { messageOf } from '../../protocol/errors.js'
import { aborted, stopRequested } from '../signals.js'
import { say } from '../terminal.js'
import { UsageError } from '../usage-error.js'
import { loadFunctions, readSmallFile } from '../user-code.js'

interface ServeOptions {
  readonly name?: string
  readonly data?: string
  readonly memory?: boolean
  readonly listen?: string
  readonly http?: string | false
  readonly allowOrigin?: string[]
  readonly allowHost?: string[]
  readonly peer?: string[]
  readonly hub?: string[]
  readonly join?: string
  readonly context?: string
  readonly tlsCert?: string
  readonly tlsKey?: string
  readonly functions?: string
  readonly log?: 'info' | 'warn' | 'silent'
  readonly config?: string
}

export async function serve({
  config: path,
  data,
  peer,
  allowOrigin,
  allowHost,
  functions,
  tlsCert,
  tlsKey,
  ...flags
}: ServeOptions): Promise<void> {
  const stop = stopRequested()
  const config = path ? await readConfig(path) : {}
  if (data || flags.memory) Object.assign(config, { dataDir: data, memory: flags.memory })
  if (peer) config.peers = peer
  if (allowOrigin) config.allowOrigins = allowOrigin
  if (allowHost) config.allowHosts = allowHost
  if (flags.join || flags.context) Object.assign(config, { join: undefined, context: undefined })
  if (!tlsCert !== !tlsKey) throw new UsageError('Give both --tls-cert and --tls-key.')
  if (tlsCert) config.tls = { cert: tlsCert, key: tlsKey }
  const module = functions ?? (config.functions as string | undefined)
  const broker = await startBroker({ log: 'info', ...config, ...flags, functions: await loadFunctions(module) })
  const http = broker.httpUrl ? `\nHTTP is at ${broker.httpUrl}` : ''
  say(`Broker ${broker.name} is listening on ${broker.address}${http}`)
  await aborted(stop)
  await broker.stop()
}

/** The settings in a YAML file, which `startBroker` checks. Paths in it are relative to the file. */
async function readConfig(path: string): Promise<Record<string, unknown>> {
  const [{ parse }, text] = await Promise.all([import('yaml'), readSmallFile(path)])
  let config: unknown
  try {
    config = parse(text) ?? {}
  } catch (error) {
    throw new UsageError(`${path}: ${messageOf(error).trimEnd()}`, { cause: error })
  }
  if (typeof config !== 'object' || Array.isArray(config)) {
    throw new UsageError(`${path} must hold settings, one to a line, such as "name: plant1".`)
  }
  const settings: Record<string, unknown> = { ...config }
  resolvePaths(settings, ['dataDir', 'functions', 'join'], path)
  if (settings.tls instanceof Object) resolvePaths(settings.tls as typeof settings, ['cert', 'key'], path)
  return settings
}

function resolvePaths(settings: Record<string, unknown>, keys: string[], path: string): void {
  for (const key of keys) {
    const value = settings[key]
    if (typeof value === 'string') settings[key] = resolve(dirname(path), value)
    else if (value !== undefined) throw new UsageError(`${path}: ${key} must be a path.`)
  }
}

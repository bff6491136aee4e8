import { dirname, resolve } from 'node:path'
import { loadFunctions } from '../../app/functions-module.js'
import type { BrokerOptions } from '../../app/settings/settings.js'
import { messageOf } from '../../protocol/errors.js'
import { readSmallFile } from '../text-argument.js'
import { UsageError } from '../usage-error.js'
import { environmentLayer, type Layer } from './environment.js'

/** As commander gives them. One that is not listed is named as its setting is. */
export interface ServeFlags extends Layer {
  readonly config?: string
  readonly tlsCert?: string
  readonly tlsKey?: string
}

const SETTING_OF_FLAG: Record<string, string> = {
  data: 'dataDir',
  peer: 'peers',
  allowOrigin: 'allowOrigins',
  allowHost: 'allowHosts',
}

/** Whichever of a group a layer gives, it overrides the others too. */
const RIVALS = [
  ['dataDir', 'memory', 'store'],
  ['join', 'context'],
  ['peers', 'hub'],
]

/** The file, under the environment, under the flags. It is all read again at each call, and is not yet checked. */
export async function layeredSettings({ config, tlsCert, tlsKey, ...flags }: ServeFlags): Promise<Layer> {
  const flagged = Object.entries(flags).map(([flag, value]) => [SETTING_OF_FLAG[flag] ?? flag, value])
  if (tlsCert || tlsKey) flagged.push(['tls', { cert: tlsCert, key: tlsKey }])
  const layers = [config ? await fileLayer(config) : {}, environmentLayer(), Object.fromEntries(flagged)]
  return layers.reduce((below, above) => merged(withoutRivals(below, above), above), { log: 'info' })
}

/** In a file, `functions` is the path of a module. */
export async function brokerOptionsOf({ functions, ...settings }: Layer): Promise<BrokerOptions> {
  if (functions !== undefined && typeof functions !== 'string')
    throw new UsageError('Bad setting: functions must be a path.')
  return { ...settings, functions: await loadFunctions(functions) }
}

function withoutRivals(below: Layer, above: Layer): Layer {
  const beaten = RIVALS.filter((group) => group.some((key) => above[key])).flat()
  return Object.fromEntries(Object.entries(below).filter(([key]) => !beaten.includes(key)))
}

const isLayer = (value: unknown): value is Layer => typeof value === 'object' && value !== null && !Array.isArray(value)

/** A key with no value, as is left when the lines under it are commented out, is as if it were not there. */
function merged(below: Layer, above: Layer): Layer {
  const settings = new Map(Object.entries(below))
  for (const [key, value] of Object.entries(above)) {
    const under = settings.get(key)
    if (isLayer(value)) settings.set(key, merged(isLayer(under) ? under : {}, value))
    else if (value !== undefined && value !== null) settings.set(key, value)
  }
  return Object.fromEntries(settings)
}

/** Paths in the file are relative to it. */
async function fileLayer(path: string): Promise<Layer> {
  const [{ parse }, text] = await Promise.all([import('yaml'), readSmallFile(path)])
  let layer: unknown
  try {
    layer = parse(text) ?? {}
  } catch (error) {
    // The rest of the message quotes the file, which may hold a password.
    throw new UsageError(`${path}: ${messageOf(error).replace(/:?\n.*/s, '')}`)
  }
  if (!isLayer(layer)) throw new UsageError(`${path} must hold settings, one to a line, such as "name: plant1".`)
  const resolved = (value: unknown): unknown =>
    Array.isArray(value)
      ? value.map(resolved)
      : typeof value === 'string' && value
        ? resolve(dirname(path), value)
        : value
  for (const key of ['dataDir', 'functions', 'join', 'queries']) layer[key] = resolved(layer[key])
  if (isLayer(layer.tls)) for (const key of ['cert', 'key']) layer.tls[key] = resolved(layer.tls[key])
  return layer
}

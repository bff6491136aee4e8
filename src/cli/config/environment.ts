import { formsOf, partsOf, type Shape, settingsIn } from '../../app/settings/keys.js'
import { settingsShape } from '../../app/settings/settings.js'
import { didYouMean } from '../../filters/source.js'
import { say } from '../terminal.js'
import { commaList } from '../usage/options.js'

export type Layer = Record<string, unknown>

/** These are the commands' own. A shell that has chosen a client's context must still be able to start a broker. */
const NOT_SETTINGS = ['BROKER', 'CONFIG', 'CONTEXT', 'DEBUG', 'HOME', 'KEYS'].map((name) => `COVERCAST_${name}`)

const variableOf = (path: string[]): string =>
  ['covercast', ...path].map((key) => key.replace(/(?=[A-Z])/g, '_').toUpperCase()).join('_')

/** The settings that variables give, such as `retention.maxAge` by COVERCAST_RETENTION_MAX_AGE. An empty one is unset. */
export function environmentLayer(): Layer {
  const settable = settingsIn(settingsShape()).filter(([, shape]) =>
    formsOf(shape).some((form) => partsOf(form).size === 0 && form.type !== 'object'),
  )
  const byVariable = new Map(settable.map((setting) => [variableOf(setting[0]), setting]))
  const layer: Layer = {}
  for (const [variable, text] of Object.entries(process.env)) {
    if (!text || !variable.startsWith('COVERCAST_') || NOT_SETTINGS.includes(variable)) continue
    const setting = byVariable.get(variable)
    if (setting) put(layer, setting[0], typed(text, setting[1]))
    else warnIfMisspelt(variable, [...byVariable.keys()])
  }
  return layer
}

/** Others may use the prefix too, as Kubernetes does for a service named covercast, so only a near miss is pointed out. */
function warnIfMisspelt(variable: string, known: string[]): void {
  const longer = known.find((name) => name.startsWith(`${variable}_`))
  const suggestion = didYouMean(longer ?? variable, known)
  if (suggestion) say(`${variable} is not a setting${suggestion}`)
}

function typed(text: string, shape: Shape): unknown {
  const types = formsOf(shape).map(({ type }) => type)
  if (types.includes('array')) return commaList(text)
  if (types.includes('boolean') && /^(true|false|1|0)$/i.test(text)) return /^(true|1)$/i.test(text)
  const takesNumber = types.includes('integer') || types.includes('number')
  return takesNumber && Number.isFinite(Number(text)) ? Number(text) : text
}

function put(layer: Layer, [key, ...below]: string[], value: unknown): void {
  if (below.length === 0) layer[key!] = value
  else {
    layer[key!] ??= {}
    put(layer[key!] as Layer, below, value)
  }
}

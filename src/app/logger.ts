import type { Logger } from '../broker-node/system-events.js'
import { printable } from '../filters/source.js'
import type { Settings } from './settings/settings.js'

/** Writes to standard error: lines of JSON, or for a terminal just the time, the level and the message. */
export async function loggerOf({ log, logFormat }: Settings, broker: string): Promise<Logger | undefined> {
  if (log === 'silent') return undefined
  if ((logFormat ?? (process.stderr.isTTY ? 'text' : 'json')) === 'text')
    return { info: log === 'info' ? textWriter('info') : () => {}, warn: textWriter('WARN') }
  const { pino } = await import('pino')
  const formatters = { level: (level: string) => ({ level }) }
  return pino<never>(
    { level: log, base: { broker }, timestamp: pino.stdTimeFunctions.isoTime, formatters },
    process.stderr,
  )
}

function textWriter(level: string): Logger['info'] {
  return (_fields, message) => {
    process.stderr.write(`${new Date().toTimeString().slice(0, 8)} ${level} ${printable(message)}\n`)
  }
}

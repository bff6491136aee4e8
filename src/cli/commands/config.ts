import { X509Certificate } from 'node:crypto'
import { stringify } from 'yaml'
import { faultIn, type QueryFile, readQueryFiles } from '../../app/query-files.js'
import { readTls } from '../../app/settings/exposure.js'
import { checkedSettings } from '../../app/settings/settings.js'
import { readTextFile } from '../../app/text-file.js'
import { explainQuery } from '../../cep/explain.js'
import type { Functions } from '../../cep/functions.js'
import { messageOf } from '../../protocol/errors.js'
import { withoutPassword } from '../../storage/postgres/url.js'
import { brokerOptionsOf, layeredSettings, type ServeFlags } from '../config/layers.js'
import { harmless, say, write } from '../terminal.js'
import { UsageError } from '../usage-error.js'

/** Checks all that can be without starting a broker, and so is safe beside one that runs. */
export async function check(file: string | undefined, flags: ServeFlags): Promise<void> {
  const config = file ?? flags.config
  if (!config) throw new UsageError('Name the file: covercast config check FILE')
  const layered = await layeredSettings({ ...flags, config })
  const settings = checkedSettings(await brokerOptionsOf(layered))
  const tls = await readTls(settings.tls)
  const validTo = tls && new Date(new X509Certificate(tls.cert).validTo)
  if (validTo && validTo.getTime() < Date.now())
    throw new UsageError(`The TLS certificate expired at ${validTo.toISOString()}.`)
  if (settings.join) await readTextFile(settings.join)
  for (const queryFile of await readQueryFiles(settings.queries)) checkPlans(queryFile, settings.functions)
  await write(harmless(stringify(layered, (_key, value) => shown(value))))
  say(`${config} is sound.`)
}

function shown(value: unknown): unknown {
  if (typeof value !== 'string') return value
  return /^postgres(ql)?:/i.test(value) ? withoutPassword(value) : value.replace(/(:\/\/[^:/@]*:).*@/s, '$1***@')
}

function checkPlans({ path, sql }: QueryFile, functions: Functions | undefined): void {
  try {
    explainQuery(sql, { functions })
  } catch (error) {
    // Only a broker knows whether a name from outside the file is a table.
    if (!/\bJOIN\b/i.test(sql)) throw faultIn(path, error)
    say(`${path} will be refused, unless what it joins is a table made elsewhere: ${messageOf(error)}`)
  }
}

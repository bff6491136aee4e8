import { createKeyring, rotateKeyring } from '../../app/keyring-file.js'
import { say } from '../terminal.js'
import { commaList } from '../usage/options.js'
import { UsageError } from '../usage-error.js'

export async function init(
  file: string,
  { seal = [], matchable = [] }: { seal?: string[]; matchable?: string[] },
): Promise<void> {
  const fields = new Map<string, Map<string, 'sealed' | 'matchable'>>()
  for (const [mode, lists] of [
    ['sealed', seal],
    ['matchable', matchable],
  ] as const) {
    for (const list of lists) {
      const [, type, names] = /^([^=]+)=([^.].*)$/.exec(list) ?? []
      if (!type || !names) throw new UsageError(`Write the fields as TYPE=a,b,c, and not as "${list}".`)
      if (!fields.has(type)) fields.set(type, new Map())
      for (const name of commaList(names)) fields.get(type)!.set(name, mode)
    }
  }
  if (fields.size === 0) throw new UsageError('Name the fields with --seal TYPE=a,b or --matchable TYPE=c.')
  await createKeyring(file, Object.fromEntries([...fields].map(([type, modes]) => [type, Object.fromEntries(modes)])))
  say(`Made ${file}. Give it to publishers and readers with --keys, and never to a broker.`)
}

export async function rotate(file: string): Promise<void> {
  await rotateKeyring(file)
  say(`${file} has a new key. Give it to the readers first, and then to the publishers.`)
}

import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'

const PACKAGE_FOLDER = /^.*node_modules\/(?:@[^/]+\/)?[^/]+/
const LEGAL_FILE = /^(?:licen[cs]e|copying|notice)/i
// Many packages name this licence and leave its text out.
const APACHE = readFileSync(new URL('apache-2.0.txt', import.meta.url), 'utf8')

/** The licences of the packages that these files belong to. Packages with the same text share one copy of it. */
export function noticesFor(paths) {
  const folders = new Set(paths.flatMap((path) => path.match(PACKAGE_FOLDER) ?? []))
  const packages = [...folders].map(packageIn).sort((a, b) => a.title.localeCompare(b.title))
  const titlesOf = new Map()
  for (const { title, text } of packages) titlesOf.set(text, (titlesOf.get(text) ?? new Set()).add(title))
  const sections = [...titlesOf].map(([text, titles]) => `${[...titles].join('\n')}\n\n${text}\n`)
  return ["Covercast's bundles include the packages below.\n", ...sections, APACHE].join(`\n${'='.repeat(80)}\n\n`)
}

function packageIn(folder) {
  const read = (name) => readFileSync(join(folder, name), 'utf8').trim()
  const { name, version, license, homepage, repository } = JSON.parse(read('package.json'))
  const text = readdirSync(folder)
    .filter((file) => LEGAL_FILE.test(file))
    .map(read)
    .join('\n\n')
  if (!text && !license?.includes('Apache-2.0')) throw new Error(`${name} is bundled, and has no licence file to ship.`)
  return {
    title: `${name} ${version} (${license}) ${homepage ?? repository?.url ?? repository ?? ''}`.trim(),
    text: text || 'Used under the Apache License 2.0, whose text ends this file.',
  }
}

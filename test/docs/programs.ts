import { execFile } from 'node:child_process'
import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { newFolder } from '../cli/scratch.js'
import { root } from './pages.js'

const CONNECT = "await (await import('covercast')).connect('127.0.0.1:7420')"

/** A block as a whole program. A line that ends in `// true` becomes an assertion. */
function programOf({ text, scene: { given = '', feed } }) {
  const clients = ['client', 'server'].filter((name) => text.includes(`${name}.`) && !text.includes(`const ${name} =`))
  return [
    "import assert from 'node:assert'",
    ...clients.map((name) => `const ${name} = ${CONNECT}`),
    feed ? `const feeder = ${CONNECT}\nsetInterval(() => { ${feed} }, 50)` : '',
    given,
    text
      .replace(/^(\w.*) \/\/ (true|false)$/gm, 'assert.strictEqual($1, $2)')
      .replaceAll("'/backups/", "process.cwd() + '/"),
    'process.exit()',
  ].join('\n')
}

/** Type-checks the blocks strictly against the built package, all at once. Resolves with where each one's program is. */
export async function compile(blocks) {
  const folder = newFolder()
  mkdirSync(join(folder, 'node_modules'))
  symlinkSync(root, join(folder, 'node_modules/covercast'))
  symlinkSync(join(root, 'node_modules/@types'), join(folder, 'node_modules/@types'))
  const pathOf = ({ place }, extension) => join(folder, `${place.replace(/\W/g, '-')}.${extension}`)
  for (const block of blocks) writeFileSync(pathOf(block, 'mts'), programOf(block))
  const flags = '--strict --skipLibCheck --module nodenext --target es2023 --types node'.split(' ')
  const files = blocks.map((block) => pathOf(block, 'mts'))
  await promisify(execFile)(join(root, 'node_modules/.bin/tsc'), [...flags, ...files], { cwd: folder }).catch(
    (error) => {
      throw new Error(error.stdout || error.message)
    },
  )
  return (block) => pathOf(block, 'mjs')
}

import { fork } from 'node:child_process'
import { once } from 'node:events'
import { readdirSync } from 'node:fs'
import { cpus } from 'node:os'
import { parseArgs } from 'node:util'

const options = { quick: { type: 'boolean' }, only: { type: 'string' } } as const
const { values, positionals } = parseArgs({ allowPositionals: true, options })
const rows = readdirSync(new URL('./rows/', import.meta.url))
  .flatMap((file) => file.match(/^([A-Z]\w*)\.js$/)?.[1] ?? [])
  .sort(new Intl.Collator('en', { numeric: true }).compare)

const unknown = positionals.filter((name) => !rows.includes(name))
if (unknown.length > 0) {
  console.error(`No row called ${unknown.join(' or ')}. The rows are ${rows.join(', ')}.`)
  process.exit(1)
}

console.log(`Node ${process.version}, ${cpus().length} ${process.arch} cores${values.quick ? ', quick sizes' : ''}`)
for (const row of positionals.length > 0 ? positionals : rows.filter((name) => name !== 'Soak' && name !== 'Fleet')) {
  console.log(`\n${row}`)
  // A process for each row, so that none inherits another's heap or compiled code.
  const child = fork(new URL(`./rows/${row}.js`, import.meta.url), {
    execArgv: ['--expose-gc', '--max-old-space-size=4096'],
    env: { ...process.env, BENCH_QUICK: values.quick ? '1' : '', BENCH_ONLY: values.only },
  })
  const [status] = await once(child, 'exit')
  if (status !== 0) process.exitCode = 1
}

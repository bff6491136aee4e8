#!/usr/bin/env node
import { messageOf } from '../protocol/errors.js'
import { program } from './program.js'
import { clearProgress, say } from './terminal.js'

function fail(error: unknown): void {
  say(process.env.COVERCAST_DEBUG && error instanceof Error ? `${error.stack}` : messageOf(error))
  process.exitCode = 1
}

process.stderr.on('error', () => {})
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  // A reader such as `head` has had all that it wants.
  if (error.code !== 'EPIPE') fail(`Cannot write to standard output: ${error.message}`)
  process.exit()
})

// SQL that opens with a comment would be taken for a flag.
const args = process.argv.map((argument) => argument.replace(/^--(?=\s|[^=]*\n)/, ' --'))
await program().parseAsync(args).catch(fail)
clearProgress()
// Exit once all is written, even if standard input is still open.
await Promise.all([process.stdout, process.stderr].map((stream) => new Promise((done) => stream.write('', done))))
process.exit()

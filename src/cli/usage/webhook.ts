import type { Command } from 'commander'
import { duration, examples, lazy, wholeNumber, withBroker } from './options.js'

const load = () => import('../commands/webhook.js')

export function addWebhook(covercast: Command): void {
  const webhook = covercast.command('webhook').description('have a broker post the events that match to a URL')
  const add = (usage: string, description: string) => withBroker(webhook.command(usage).description(description))
  add('add <name> <url> <type> [filter]', 'add one, and print its signing secret')
    .option('--since <when>', 'start from a time (ISO 8601), from so long ago (1h), or from "start"')
    .option('--secret-file <file>', 'sign with the secret in this file')
    .option('--envelope', 'send type, subject, id, time, source and position with the data')
    .option('--concurrency <n>', 'how many requests may be under way at once (default: 1)', wholeNumber)
    .option('--timeout <duration>', 'how long to wait for an answer (default: 15s)', duration)
    .option('--backoff <duration>', 'the wait after a first failure, which then doubles (default: 1s)', duration)
    .option('--max-tries <n>', 'give an event up as a dead letter after this many (default: 30)', wholeNumber)
    .option('--dead-letter <type>', 'the type of dead letters (default: NAME.dead)')
    .addHelpText('after', examples(`webhook add pager https://example.com/hook alerts "state = 'raised'"`))
    .action(lazy(load, 'add'))
  add('ls', 'list them, with their lag and last error')
    .option('--json', 'print a line of JSON for each')
    .action(lazy(load, 'list'))
  add('rm <name>', 'remove one').action(lazy(load, 'remove'))
}

import type { Command } from 'commander'
import { examples, lazy, withBroker } from './options.js'

const load = () => import('../commands/durable.js')

export function addDurable(covercast: Command): void {
  const durable = covercast.command('durable').description('manage durable subscriptions and groups, from any broker')
  const add = (usage: string, description: string) => withBroker(durable.command(usage).description(description))
  add('ls', 'list them, with their lag').option('--json', 'print a line of JSON for each').action(lazy(load, 'list'))
  add('seek <name> <when>', 'move one to a time (ISO 8601), to so long ago (1h), to "start" or to "now"')
    .addHelpText('after', examples('durable seek billing 1h'))
    .action(lazy(load, 'seek'))
  add('rm <name>', 'remove one')
    .option('--host <broker>', 'which copy, if both sides of a partition made the name')
    .action(lazy(load, 'remove'))
}

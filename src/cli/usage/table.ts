import type { Command } from 'commander'
import { commaList, examples, lazy, withBroker, withOutput, withReading } from './options.js'

const load = () => import('../commands/table.js')

export function addTable(covercast: Command): void {
  const table = covercast.command('table').description('read, watch or load a table, from any broker')
  const add = (usage: string, description: string) => withBroker(table.command(usage).description(description))
  withOutput(add('get <name> [filter]', 'print the rows that match'))
    .addHelpText('after', examples(`table get limits "machine = 'm1'"`, 'table get limits --format csv'))
    .action(lazy(load, 'get'))
  withOutput(add('watch <name> [filter]', 'print the rows that match, and then each change to them')).action(
    lazy(load, 'watch'),
  )
  withReading(
    add('load <name> <file>', "publish a file's rows to the type that the table is made from").option(
      '--columns <a,b,c>',
      'names for the columns of a CSV file with no header',
      commaList,
    ),
  )
    .addHelpText('after', examples('table load limits limits.csv'))
    .action(lazy(load, 'load'))
}

import type { Command } from 'commander'
import { examples, lazy, withBroker } from './options.js'

const load = () => import('../commands/query.js')

export function addQuery(covercast: Command): void {
  const query = covercast.command('query').description("manage the network's queries and tables, from any broker")
  const add = (usage: string, description: string) => withBroker(query.command(usage).description(description))
  add('apply <file>', 'create or change the queries in a file of statements (- for standard input)')
    .option('--dry-run', 'only say what would happen')
    .addHelpText(
      'after',
      examples('query apply dips.sql', 'query apply "CREATE QUERY big AS SELECT * FROM t WHERE v > 9"'),
    )
    .action(lazy(load, 'apply'))
  add('ls', 'list them').option('--json', 'print a line of JSON for each').action(lazy(load, 'list'))
  add('show <name>', "show one's SQL, plan and progress")
    .option('--json', 'print it as JSON')
    .action(lazy(load, 'show'))
  add('pause <name>', 'stop one, keeping its state and its place').action(lazy(load, 'pause'))
  add('resume <name>', 'go on from where it was paused').action(lazy(load, 'resume'))
  add('rm <name>', 'remove one and its state; its results stay').action(lazy(load, 'remove'))
  withBroker(covercast.command('drain').argument('<broker>', "the broker's name"))
    .description("move a broker's queries to the others, as before it is stopped")
    .option('--undo', 'let it take queries again')
    .action(lazy(load, 'drain'))
}

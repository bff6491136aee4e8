import { type Command, InvalidArgumentError, Option } from 'commander'
import { commaList, examples, lazy, withBroker } from './options.js'

const load = () => import('../commands/connector.js')

function column(value: string, earlier: Record<string, string> = {}): Record<string, string> {
  const [, name, expression] = /^([^=]+)=(.+)$/s.exec(value) ?? []
  if (!name) throw new InvalidArgumentError('It must be a column, "=" and an expression, such as at=$time.')
  return { ...earlier, [name.trim()]: expression! }
}

/** Adds `ls` and `rm`, and returns `add`. */
function commandsOf(parent: Command, usage: string, kind: 'Capture' | 'Sink'): Command {
  const add = (usage: string, description: string) => withBroker(parent.command(usage).description(description))
  const adding = add(usage, 'add one, or give it a new URL or password')
  add('ls', 'list them, with their lag and last error')
    .option('--json', 'print a line of JSON for each')
    .action(lazy(load, `list${kind}s`))
  add('rm <name>', 'remove one')
    .option('--force', 'even if the database cannot be reached')
    .action(lazy(load, `remove${kind}`))
  return adding.option('--password-file <file>', "the database's password is in this file, or - for standard input")
}

export function addCapture(covercast: Command): void {
  const capture = covercast.command('capture').description("publish PostgreSQL tables' rows, and each change to them")
  commandsOf(capture, 'add <name> <url> <table...>', 'Capture')
    .option('--type <type>', "the type of one table's events (default: the table's name)")
    .option('--op-field <name>', 'add a field that holds snapshot, insert, update or delete')
    .option('--publication <name>', "use a publication that the tables' owner has made")
    .addHelpText('after', examples('capture add shop postgres://app@localhost/shop orders customers'))
    .action(lazy(load, 'addCapture'))
}

export function addSink(covercast: Command): void {
  const sink = covercast.command('sink').description('write the events that match to a PostgreSQL table')
  const newFields = 'what becomes of a field with no column (default: add, if a sink made the table)'
  commandsOf(sink, 'add <name> <url> <table> <type> [filter]', 'Sink')
    .option('--since <when>', 'start from a time (ISO 8601), from so long ago (1h), or from "start"')
    .option('--key <a,b>', 'keep one row for each value of these columns, and apply deletions', commaList)
    .option('--column <name=expression>', 'fill a column from an expression; may be repeated', column)
    .addOption(new Option('--new-fields <action>', newFields).choices(['add', 'ignore']))
    .option('--dead-letter <type>', 'the type of the events that the database refuses (default: NAME.dead)')
    .addHelpText('after', examples(`sink add board postgres://app@localhost/board big_trades trades "size > 1000"`))
    .action(lazy(load, 'addSink'))
}

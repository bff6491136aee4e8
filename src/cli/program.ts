import { createRequire } from 'node:module'
import { Argument, Command, Option } from 'commander'
import { addConfig, configOption } from './usage/config.js'
import { addCapture, addSink } from './usage/connector.js'
import { addDurable } from './usage/durable.js'
import { addKeys } from './usage/keys.js'
import { addNetwork } from './usage/network.js'
import {
  collect,
  commaList,
  duration,
  examples,
  lazy,
  positiveNumber,
  wholeNumber,
  withBroker,
  withOutput,
  withReading,
} from './usage/options.js'
import { addQuery } from './usage/query.js'
import { addTable } from './usage/table.js'
import { addWebhook } from './usage/webhook.js'

const FUNCTIONS = ['--functions <module>', 'a JavaScript module whose exports queries may call'] as const

export function program(): Command {
  const covercast = new Command('covercast')
    .description('Content-based publish/subscribe with complex event processing')
    .version(createRequire(import.meta.url)('../../../package.json').version)
    .addHelpText('after', examples('demo stocks', 'serve', `sub trades "price > 100"`, `pub trades '{"price":182}'`))
  for (const add of [
    addServe,
    addConfig,
    addPub,
    addSub,
    addRequest,
    addQuery,
    addTable,
    addDurable,
    addWebhook,
    addCapture,
    addSink,
    addRun,
    addNetwork,
    addKeys,
    addTools,
  ])
    add(covercast)
  showUsageAfterErrors(covercast)
  return covercast
}

function showUsageAfterErrors(command: Command): void {
  const usage = command.createHelp().commandUsage(command)
  command.showHelpAfterError(
    `Usage: ${usage}\nAdd --help to see the ${command.commands.length > 0 ? 'commands' : 'options'}.`,
  )
  command.commands.forEach(showUsageAfterErrors)
}

function addServe(covercast: Command): void {
  covercast
    .command('serve')
    .description('run a broker')
    .option('--name <name>', 'what other brokers and subscribers call it')
    .option('--data <folder>', 'where it keeps its log and identity')
    .addOption(new Option('--memory', 'keep nothing on disk').conflicts('data'))
    .addOption(
      new Option('--store <url>', 'keep the log in PostgreSQL, or stand by for the broker that does').conflicts([
        'data',
        'memory',
      ]),
    )
    .option('--advertise <address>', 'where others can find it while it stands by (default: where it listens)')
    .option('--listen <host:port>', 'where it listens (default: 127.0.0.1:7420)')
    .option('--http <host:port>', 'where it serves HTTP (default: on loopback, at the next port up)')
    .option('--no-http', 'serve no HTTP')
    .option('--mqtt <host:port>', 'where it serves MQTT, over TCP and WebSocket (default: nowhere)')
    .option('--allow-origin <origin>', 'let the pages of this web origin use the broker; may be repeated', collect)
    .option('--allow-host <name>', "a further name for HTTP, such as a proxy's; may be repeated", collect)
    .option('--peer <address>', 'a broker to link with; may be repeated', collect)
    .option('--hub <address>', 'be a leaf of this broker; repeat it for failover', collect)
    .option('--cores <count>', "cores for split queries, or 'all': each past the first is a worker broker", (text) =>
      /^\d+$/.test(text) ? Number(text) : text,
    )
    .option('--join <file>', 'belong to a network, by an invitation; it may be given at every start')
    .addOption(new Option('--context <name>', 'the same, by the context that joining saved').conflicts('join'))
    .option('--tls-cert <file>', 'a PEM certificate, for HTTP and MQTT')
    .option('--tls-key <file>', "that certificate's key")
    .option(...FUNCTIONS)
    .addOption(
      new Option('--log <level>', 'what to log to standard error (default: info)').choices(['info', 'warn', 'silent']),
    )
    .addOption(
      new Option('--log-format <format>', 'how to log (default: text on a terminal, else json)').choices([
        'json',
        'text',
      ]),
    )
    .option('--queries <file>', 'statements to apply at start; may be repeated', collect)
    .addOption(configOption())
    .addHelpText(
      'after',
      examples('serve', 'serve --name b --data b-data --listen 127.0.0.1:7430 --peer 127.0.0.1:7420'),
    )
    .action(lazy(() => import('./commands/serve.js'), 'serve'))
}

function addPub(covercast: Command): void {
  const pub = covercast
    .command('pub')
    .description('publish one event, a file, or standard input')
    .argument('<type>', "the events' type")
    .argument('[json]', "one event's data")
    .option('-f, --file <file>', 'CSV, TSV, JSON Lines or a JSON array, gzipped or not')
    .option('--columns <a,b,c>', 'names for the columns of a CSV file with no header', commaList)
    .option('--time <field>', "take each event's time from this field or expression, and send a file in time order")
    .option('--time-zone <zone>', 'the zone of times that name none (default: UTC)')
    .option('--speed <times>', 'replay at this multiple of real time', positiveNumber)
    .option('--subject <subject>', 'the subject of every event')
    .addOption(new Option('--subject-field <field>', 'take each subject from this field').conflicts('subject'))
    .option('--id <id>', "the event's id; the broker drops a repeat")
    .addOption(new Option('--id-field <field>', 'take each id from this field').conflicts('id'))
    .option('--deleted', "remove each event's key from a compacted type")
  withReading(withBroker(pub))
    .addHelpText('after', examples(`pub trades '{"symbol":"IBM","price":182}'`, 'pub bars --file bars.csv --time Date'))
    .action(lazy(() => import('./commands/pub.js'), 'pub'))
}

function addSub(covercast: Command): void {
  const sub = covercast
    .command('sub')
    .description('print the events that match a filter')
    .argument('<type>', "a type, several between commas, or '*'")
    .argument('[filter]', 'an SQL condition on the data')
    .option('--since <when>', 'replay from a time (ISO 8601), from so long ago (1h), or from "start"')
    .option('--snapshot', 'start with the latest event of each key')
    .option('--durable <name>', 'go on from where this name last stopped')
    .option('--group <name>', 'as --durable, sharing the events among all readers of the name')
    .option('--key <field>', 'the key for --snapshot and --slow latest (default: $subject), or by which a group shares')
    .option('--ack-timeout <duration>', 'deliver again what a reader has held this long', duration)
    .option('--max-tries <n>', 'give an event up as a dead letter after this many tries', wholeNumber)
    .option('--dead-letter <type>', 'the type of dead letters (default: NAME.dead)')
    .addOption(
      new Option('--slow <policy>', 'what a reader that falls behind gets (default: all)').choices([
        'all',
        'latest',
        'drop',
      ]),
    )
    .option('--keep <n>', 'how many events --slow drop holds (default: 1000)', wholeNumber)
    .option('-n, --count <n>', 'stop after this many', wholeNumber)
    .option('--envelope', 'print type, subject, id, time, source and position with the data')
  withBroker(withOutput(sub))
    .addHelpText(
      'after',
      examples(`sub trades "symbol = 'IBM' AND price > 180"`, 'sub alerts --since 1h --format table'),
    )
    .action(lazy(() => import('./commands/sub.js'), 'sub'))
}

function addRequest(covercast: Command): void {
  const load = () => import('./commands/request.js')
  withBroker(covercast.command('request <type> <json>'))
    .description('publish a request to whoever listens, and print the first reply')
    .option('--all', 'print every reply that comes in time')
    .option('--timeout <duration>', 'how long to wait (default: 5s)', duration)
    .option('--subject <subject>', "the request's subject")
    .option('--envelope', "print each reply's envelope with its data")
    .action(lazy(load, 'request'))
  withBroker(covercast.command('reply <type> <json>'))
    .description('print each request, and answer it with this data')
    .option('--filter <filter>', 'answer only the requests that match')
    .action(lazy(load, 'reply'))
}

function addRun(covercast: Command): void {
  const run = covercast
    .command('run')
    .description('run a query over files, with no broker')
    .argument('<sql>', 'statements, or a file of them')
    .option('-i, --input <type=file>', 'the file for a type, or - for standard input; may be repeated', collect)
    .option('--query <name>', 'the statement to run (default: the last)')
    .option('--columns <type=a,b,c>', 'names for the columns of a CSV file with no header', collect)
    .option('--time <type=field>', 'the field or expression that gives each row its $time', collect)
    .option('--subject-field <type=field>', 'the one that gives it its $subject', collect)
    .option(...FUNCTIONS)
  withReading(withOutput(run))
    .addHelpText(
      'after',
      examples(
        `run "SELECT * FROM t WHERE price > 100" --input t=trades.csv`,
        'run dips.sql --input trades=trades.jsonl.gz --format table',
      ),
    )
    .action(lazy(() => import('./commands/run.js'), 'run'))
}

function addTools(covercast: Command): void {
  covercast
    .command('explain')
    .description('show how a filter is indexed and why it matches or not, or the plan of a query')
    .argument('<filter|sql>', 'a filter, statements, or a file of statements')
    .option('--event <json>', "an event's data, to try the filter on")
    .option('--type <type>', "that event's $type")
    .option('--subject <subject>', "that event's $subject")
    .option(...FUNCTIONS)
    .addHelpText('after', examples(`explain "price > 10 AND size < 5" --event '{"price":11}'`, 'explain dips.sql'))
    .action(lazy(() => import('./commands/explain.js'), 'explain'))
  withBroker(covercast.command('status').option('--json', 'print it as JSON'))
    .description("show a broker's links, subscriptions and neighbours")
    .action(lazy(() => import('./commands/operate.js'), 'status'))
  withBroker(covercast.command('trace <type> <json>'))
    .description('show where an event would go, and why it would miss the rest, without publishing it')
    .option('--subject <subject>', "the event's subject")
    .option('--json', 'print it as JSON')
    .addHelpText('after', examples(`trace trades '{"symbol":"IBM","price":182}'`))
    .action(lazy(() => import('./commands/trace.js'), 'trace'))
  withBroker(covercast.command('fields <type>').option('--json', 'print a line of JSON for each'))
    .description('list the paths and kinds of value seen lately in events of a type')
    .action(lazy(() => import('./commands/fields.js'), 'fields'))
  withBroker(covercast.command('backup').argument('<folder>', 'a new or empty folder'))
    .description("copy a running broker's data, as of one moment")
    .action(lazy(() => import('./commands/operate.js'), 'backup'))
  covercast
    .command('restore')
    .description("copy a backup, or a stopped broker's data folder, into PostgreSQL")
    .argument('<folder>', 'the data folder')
    .addOption(new Option('--store <url>', 'the database').env('COVERCAST_STORE').makeOptionMandatory())
    .option('--replace', 'delete the log that the database has for that broker')
    .action(lazy(() => import('./commands/restore.js'), 'restore'))
  withBroker(covercast.command('forget').argument('<broker>', "the broker's name"))
    .description('stop waiting for a broker that is gone for good')
    .action(lazy(() => import('./commands/operate.js'), 'forget'))
  covercast
    .command('demo')
    .description('run a small network on simulated data, and show what it found and what it saved')
    .addArgument(new Argument('<name>').choices(['iot', 'stocks']))
    .option('--watch', "keep it running, and print the console's address")
    .action(async (name: string) => void (await import(new URL(`../../examples/${name}.js`, import.meta.url).href)))
}

import { Argument, type Command } from 'commander'
import { brokerOption, collect, duration, examples, lazy, positiveNumber, wholeNumber } from './options.js'

const grants = () => import('../commands/grants.js')
const contexts = () => import('../commands/context.js')
const NETWORK = ['--network <name>', 'which network, where this machine has the keys of several'] as const

export function addNetwork(covercast: Command): void {
  covercast
    .command('network')
    .description('make a network, whose brokers may listen anywhere and let in only those invited')
    .command('init')
    .description("make a network's authority key, and an administrator's grant for this user")
    .argument('[name]', 'its name', 'main')
    .option('--address <host:port>', 'a broker that invitations should point to; may be repeated', collect)
    .addHelpText('after', examples('network init --address hub.example.com:7420'))
    .action(lazy(grants, 'init'))
  addInvite(covercast)
  covercast
    .command('join')
    .description("use a client's invitation, and switch to its network")
    .argument('<file>', 'the invitation')
    .addOption(brokerOption())
    .action(lazy(contexts, 'join'))
  covercast
    .command('grants')
    .description('list the grants that this machine has made')
    .option('--json', 'print a line of JSON for each')
    .option(...NETWORK)
    .action(lazy(grants, 'list'))
  const act = (name: string, description: string): Command =>
    covercast
      .command(name)
      .description(description)
      .argument('<names...>', "the holders' names")
      .option(...NETWORK)
      .addOption(brokerOption())
  act('renew', 'extend grants; their holders need no new files')
    .option('--for <duration>', 'from now (default: 365d)', duration)
    .action(lazy(grants, 'renew'))
  act('revoke', 'end grants for good, at every broker, and close their connections').action(lazy(grants, 'revoke'))
  addContext(covercast)
}

function addInvite(covercast: Command): void {
  covercast
    .command('invite')
    .description('make an invitation to the network, or a token for HTTP and MQTT')
    .addArgument(new Argument('<kind>').choices(['broker', 'leaf', 'client', 'device']))
    .argument('<name>', "the holder's name, under which a broker or a leaf runs")
    .option('-o, --out <file>', 'where to write it, or - (default: NAME.invitation or NAME.token)')
    .option('--token', 'give a client a bearer token, as a device gets')
    .option('--address <host:port>', "a broker for it to connect to; may be repeated (default: the network's)", collect)
    .option('--for <duration>', 'how long the grant lasts (default: 365d)', duration)
    .option('--join-within <duration>', 'how long the invitation can be used (default: 1d)', duration)
    .option(...NETWORK)
    .optionsGroup('Rights (a broker has all):')
    .option('--publish <rule>', 'TYPE or "TYPE where FILTER"; may be repeated', collect)
    .option('--subscribe <rule>', 'the same, for reading', collect)
    .option('--queries', 'may make queries and tables, and manage its own')
    .option('--admin', 'may do everything')
    .optionsGroup('Quotas, at each broker:')
    .option('--max-connections <n>', 'connections at once', wholeNumber)
    .option('--max-subscriptions <n>', 'subscriptions at once', wholeNumber)
    .option('--max-rate <n>', 'events published a second', positiveNumber)
    .option('--max-query-state <megabytes>', "its queries' state", positiveNumber)
    .optionsGroup('Options:')
    .addHelpText(
      'after',
      examples(
        'invite broker hub',
        `invite leaf north --publish "readings where site = 'north'" --subscribe "commands where site = 'north'"`,
        'invite client billing --subscribe orders --queries',
        `invite device pump7 --publish "readings where pump = 7"`,
      ),
    )
    .action(lazy(grants, 'invite'))
}

function addContext(covercast: Command): void {
  const context = covercast.command('context').description('switch between the networks that this user has joined')
  context
    .command('ls')
    .description('list the grants that this user holds')
    .option('--json', 'print a line of JSON for each')
    .action(lazy(contexts, 'list'))
  context
    .command('use <name>')
    .description("make commands go to this context's brokers, with its grant")
    .action(lazy(contexts, 'use'))
  context.command('unset').description('make commands go to the local broker again').action(lazy(contexts, 'unset'))
  context.command('rm <name>').description('delete a context and its key').action(lazy(contexts, 'remove'))
}

import type { Command } from 'commander'
import { collect, examples, lazy } from './options.js'

export function addKeys(covercast: Command): void {
  const load = () => import('../commands/keys.js')
  const keys = covercast.command('keys').description('make and rotate the keys that seal fields from brokers')
  keys
    .command('init <file>')
    .description('make a keyring')
    .option('--seal <type=a,b>', 'fields that brokers cannot read; may be repeated', collect)
    .option('--matchable <type=a,b>', 'the same, but filters can test them for equality', collect)
    .addHelpText('after', examples('keys init ward.keys --seal vitals=name --matchable vitals=patient'))
    .action(lazy(load, 'init'))
  keys
    .command('rotate <file>')
    .description('add a new key for sealing, and keep the old for opening')
    .action(lazy(load, 'rotate'))
}

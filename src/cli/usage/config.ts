import { type Command, Option } from 'commander'
import { examples, lazy } from './options.js'

export const configOption = (): Option =>
  new Option('--config <file>', 'settings in YAML, which the environment and flags override').env('COVERCAST_CONFIG')

export function addConfig(covercast: Command): void {
  covercast
    .command('config')
    .description("look after a broker's settings")
    .command('check [file]')
    .description('check a file of settings and all that it names, and print them as the environment overrides them')
    .addOption(configOption())
    .addHelpText('after', examples('config check /etc/covercast/covercast.yaml'))
    .action(lazy(() => import('../commands/config.js'), 'check'))
}

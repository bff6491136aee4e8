import { type Command, InvalidArgumentError, Option } from 'commander'
import { parseDuration } from '../../protocol/time.js'

export const collect = (value: string, earlier: string[] = []): string[] => [...earlier, value]
export const commaList = (value: string): string[] => value.split(',').map((item) => item.trim())

export function wholeNumber(value: string): number {
  if (!/^\d+$/.test(value)) throw new InvalidArgumentError('It must be a whole number.')
  return Number(value)
}

export function positiveNumber(value: string): number {
  if (!(Number(value) > 0)) throw new InvalidArgumentError('It must be a number above 0.')
  return Number(value)
}

export function duration(value: string): number {
  const ms = parseDuration(value)
  if (ms === null) throw new InvalidArgumentError('It must be a duration, such as 5s.')
  return ms
}

function delimiter(value: string): string {
  const mark = value === 'tab' || value === '\\t' ? '\t' : value
  if (!/^[^"\r\n]$/.test(mark)) throw new InvalidArgumentError('It must be one character, or "tab".')
  return mark
}

function encoding(value: string): string {
  try {
    return new TextDecoder(value).encoding
  } catch {
    throw new InvalidArgumentError('Try utf-8, utf-16le or windows-1252.')
  }
}

export function brokerOption(): Option {
  const description = 'host:port or a multiaddr; several, between commas, for failover (default: 127.0.0.1:7420)'
  return new Option('-b, --broker <address>', description).env('COVERCAST_BROKER')
}

export function withBroker(command: Command): Command {
  const context = new Option('--context <name>', 'the grant to use, and the network to insist on').env(
    'COVERCAST_CONTEXT',
  )
  const keys = new Option('--keys <file>', 'a keyring, to seal and open fields').env('COVERCAST_KEYS')
  return command.addOption(brokerOption()).addOption(context).addOption(keys)
}

export function withReading(command: Command): Command {
  return command
    .optionsGroup('Reading files (worked out from the file unless given):')
    .addOption(new Option('--input-format <format>', 'what the file holds').choices(['csv', 'jsonl', 'json']))
    .option('--encoding <name>', 'its encoding, if not UTF-8', encoding)
    .option('--delimiter <character>', 'what parts the cells', delimiter)
    .option('--header-line <n>', 'the line that names the columns', wholeNumber)
    .addOption(new Option('--decimal <mark>', 'the decimal mark').choices(['point', 'comma']))
    .addOption(new Option('--dates <order>', 'how to read dates').choices(['dmy', 'mdy', 'serial', 'text']))
    .option('--null <text>', 'a cell that means "no value"; may be repeated', collect)
    .optionsGroup('Options:')
}

export function withOutput(command: Command): Command {
  return command
    .addOption(new Option('--format <format>', 'how to print rows').choices(['jsonl', 'csv', 'table']).default('jsonl'))
    .option('--fields <a,b,c>', 'print only these fields', commaList)
}

/** An action whose module is loaded only when it runs, so that no command waits for another's libraries. */
export function lazy<Module, Name extends keyof Module>(load: () => Promise<Module>, name: Name) {
  return async (...args: unknown[]) => {
    await ((await load())[name] as (...args: unknown[]) => unknown)(...args)
  }
}

export const examples = (...lines: string[]): string =>
  `\nExamples:\n${lines.map((line) => `  covercast ${line}`).join('\n')}`

import type { CaptureInfo, CaptureOptions, ConnectorInfo, SinkInfo, SinkOptions } from '../../protocol/connectors.js'
import { byteSize } from '../../protocol/size.js'
import { type BrokerOptions, withClient } from '../broker.js'
import { warnOfSlips } from '../filter-check.js'
import { type ReportOptions, reportList } from '../output/reports.js'
import { say } from '../terminal.js'
import { readSmallFile } from '../text-argument.js'
import { commaList } from '../usage/options.js'

type AddOptions<Options> = BrokerOptions & Partial<Options> & { passwordFile?: string }
type RemoveOptions = BrokerOptions & { force?: boolean }

async function withPassword(url: string, file: string | undefined): Promise<string> {
  if (file === undefined) return url
  const password = (await readSmallFile(file)).replace(/[\r\n]+$/, '')
  return `${url}${url.includes('?') ? '&' : '?'}password=${encodeURIComponent(password)}`
}

export async function addCapture(
  name: string,
  database: string,
  tables: string[],
  options: AddOptions<CaptureOptions>,
) {
  const { broker, context, keys, passwordFile, ...settings } = options
  const url = await withPassword(database, passwordFile)
  await withClient(options, (client) => client.captures.add({ ...settings, name, url, tables }))
  say(`${name} is added.`)
}

export async function addSink(
  name: string,
  database: string,
  table: string,
  types: string,
  filter: string | undefined,
  options: AddOptions<SinkOptions> & { column?: Record<string, string> },
) {
  const { broker, context, keys, passwordFile, column: columns, ...settings } = options
  const url = await withPassword(database, passwordFile)
  const sink = { ...settings, name, url, table, types: commaList(types), filter, columns }
  await withClient(options, async (client) => {
    await client.sinks.add(sink)
    say(`${name} is added.`)
    await warnOfSlips(client, sink.types, filter)
  })
}

export function listCaptures(options: BrokerOptions & ReportOptions): Promise<void> {
  const summaryOf = (capture: CaptureInfo): object => {
    const { lagBytes, published, types, url } = capture
    const lag = lagBytes === undefined ? undefined : byteSize(lagBytes)
    return { ...leadOf(capture), lag, published, types: types?.join(','), url }
  }
  return withClient(options, async (client) => report(await client.captures.list(), options, 'captures', summaryOf))
}

export function listSinks(options: BrokerOptions & ReportOptions): Promise<void> {
  const summaryOf = (sink: SinkInfo): object => {
    const { lag, lagExact, written, refused, types, filter, table, url } = sink
    const facts = { written, refused, types: types?.join(','), filter, table, url }
    return { ...leadOf(sink), lag: lagExact === false ? `${lag}+` : lag, ...facts }
  }
  return withClient(options, async (client) => report(await client.sinks.list(), options, 'sinks', summaryOf))
}

const leadOf = ({ name, host, state }: ConnectorInfo): object => ({ name, host, status: state })

/** Errors carry their fix, which is too long for a cell. */
async function report<Info extends ConnectorInfo>(
  infos: Info[],
  options: ReportOptions,
  kinds: string,
  summaryOf: (info: Info) => object,
): Promise<void> {
  await reportList(infos, options, `There are no ${kinds}.`, summaryOf)
  for (const { name, error, warning } of options.json ? [] : infos) {
    if (error) say(`${name} is failing: ${error}`)
    if (warning) say(`${name}, at ${warning}`)
  }
}

export async function removeCapture(name: string, options: RemoveOptions): Promise<void> {
  await withClient(options, (client) => client.captures.remove(name, options))
  say(`${name} is removed.`)
}

export async function removeSink(name: string, options: RemoveOptions): Promise<void> {
  await withClient(options, (client) => client.sinks.remove(name, options))
  say(`${name} is removed. Its table stays.`)
}

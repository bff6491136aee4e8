import { stringifyJson } from '../../protocol/json.js'
import type { Trace, TracedBroker, TracedReader } from '../../protocol/trace.js'
import { type BrokerOptions, withClient } from '../broker.js'
import { dataIn } from '../json-argument.js'
import type { ReportOptions } from '../output/reports.js'
import { counted, harmless, write } from '../terminal.js'

type TraceOptions = BrokerOptions & ReportOptions & { readonly subject?: string }

export function trace(type: string, json: string, options: TraceOptions): Promise<void> {
  const data = dataIn(json)
  return withClient(options, async (client) => {
    const found = await client.trace(type, data, { subject: options.subject })
    await write(`${options.json ? stringifyJson(found) : harmless(linesOf(found).join('\n'))}\n`)
  })
}

function linesOf({ brokers, paused, unreachable }: Trace): string[] {
  const reached = brokers.filter((broker) => broker.reached)
  const readers = reached.reduce((sum, { matchCount }) => sum + matchCount, 0)
  const passed = new Set(reached.flatMap(({ path }) => path))
  return [
    ...brokers.flatMap(brokerLines),
    ...paused.map(({ name, host, reason }) => `The query ${name} at ${host} reads this type, and is paused: ${reason}`),
    ...(unreachable.length > 0 ? [`Out of reach, and so not asked: ${unreachable.join(', ')}`] : []),
    `It would pass ${counted(passed.size, 'broker')} and reach ${counted(readers, 'reader')}. Nothing was published.`,
  ]
}

function brokerLines({ path, reached, matches, matchCount, misses, missCount, untraced }: TracedBroker): string[] {
  const more = (mark: string, count: number): string[] => (count > 0 ? [`  ${mark}and ${counted(count, 'other')}`] : [])
  return [
    `${path.join(' > ')}${reached ? '' : '  (not sent there)'}`,
    ...matches.map((reader) => `  yes  ${titleOf(reader)}`),
    ...more('yes  ', matchCount - matches.length),
    ...misses.flatMap((reader) => [
      `  no   ${titleOf(reader)}`,
      ...reader.reasons.map((reason) => `         ${reason}`),
    ]),
    ...more('no   ', missCount - misses.length),
    ...(untraced ? [`  ?    ${untraced}`] : []),
    '',
  ]
}

function titleOf({ kind, name, owner, filter }: TracedReader): string {
  const condition = filter.replace(/\s*\n\s*/g, ' ').trim()
  return [kind, name, owner && `of ${owner}`, condition && `where ${condition}`].filter(Boolean).join(' ')
}

import { type BrokerOptions, withClient } from '../broker.js'
import { type ReportOptions, reportList } from '../output/reports.js'
import { counted, say } from '../terminal.js'
import { commaList } from '../usage/options.js'

export function fields(types: string, options: BrokerOptions & ReportOptions): Promise<void> {
  return withClient(options, async (client) => {
    const { eventsSeen, fields, truncated } = await client.fields(commaList(types))
    const share = (count: number): string =>
      `${Math.min(Math.ceil((100 * count) / eventsSeen), count < eventsSeen ? 99 : 100)}%`
    await reportList(
      fields,
      options,
      `No ${eventsSeen > 0 ? 'fields' : 'events'} of type ${types} were found.`,
      ({ path, kinds }) => ({
        path,
        kinds: Object.entries(kinds)
          .sort(([, a], [, b]) => b - a)
          .map(([kind, count]) => (count < eventsSeen ? `${kind} (${share(count)})` : kind))
          .join(', '),
      }),
    )
    if (eventsSeen > 0)
      say(`From ${counted(eventsSeen, 'recent event')}.${truncated ? ' There are more paths than these.' : ''}`)
  })
}

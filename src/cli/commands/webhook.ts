import type { WebhookInfo } from '../../client/webhooks.js'
import type { WebhookOptions } from '../../protocol/webhooks.js'
import { type BrokerOptions, withClient } from '../broker.js'
import { warnOfSlips } from '../filter-check.js'
import { type ReportOptions, reportList } from '../output/reports.js'
import { say, write } from '../terminal.js'
import { readSmallFile } from '../text-argument.js'
import { commaList } from '../usage/options.js'

type AddOptions = BrokerOptions & Partial<WebhookOptions> & { secretFile?: string }

export async function add(name: string, url: string, types: string, filter: string | undefined, options: AddOptions) {
  const { broker, context, keys, secretFile, ...settings } = options
  const given = secretFile && (await readSmallFile(secretFile)).trim()
  await withClient({ broker, context, keys }, async (client) => {
    const { secret } = await client.webhooks.add({
      ...settings,
      name,
      url,
      types: commaList(types),
      filter,
      secret: given,
    })
    say(`${name} is added.${given ? '' : ' Give the receiver this secret, which is not shown again.'}`)
    if (!given) await write(`${secret}\n`)
    await warnOfSlips(client, commaList(types), filter)
  })
}

export function list(options: BrokerOptions & ReportOptions): Promise<void> {
  return withClient(options, async (client) =>
    reportList(await client.webhooks.list(), options, 'There are no webhooks.', summaryOf),
  )
}

function summaryOf({ name, host, state, error, lag, lagExact, delivered, types, filter, url }: WebhookInfo): object {
  const status = error ? `failing: ${error}` : state
  return { name, host, status, lag: lagExact ? lag : `${lag}+`, delivered, types: types.join(','), filter, url }
}

export function remove(name: string, options: BrokerOptions): Promise<void> {
  return withClient(options, async (client) => {
    await client.webhooks.remove(name)
    say(`${name} is removed.`)
  })
}

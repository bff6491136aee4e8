import type { DurableEvent } from '../../client/durable-subscription.js'
import { GapError, UNDECODED } from '../../client/event.js'
import type { SubscribeOptions } from '../../client/subscribe-options.js'
import type { Gap } from '../../protocol/position.js'
import { type BrokerOptions, withClient } from '../broker.js'
import { warnOfMisspeltTypes, warnOfSlips, warnOfUnseenFields } from '../filter-check.js'
import { type EventOutputOptions, eventPrinter, isVerbatim } from '../output/events.js'
import { stopRequested } from '../signals.js'
import { counted, say, write } from '../terminal.js'
import { commaList } from '../usage/options.js'

interface SubOptions extends BrokerOptions, EventOutputOptions, SubscribeOptions {
  readonly count?: number
}

export async function sub(typeList: string, filter: string | undefined, options: SubOptions): Promise<void> {
  const types = commaList(typeList)
  const { since, snapshot, slow, key, keep, durable, group, ackTimeout, maxTries, deadLetter } = options
  const print = await eventPrinter(options)
  await withClient(options, async (client) => {
    const isUndecoded = isVerbatim(options) && !client.hasKeys
    const subscription = await client.subscribe(types, filter, {
      ...{ since, snapshot, slow, key, keep, durable, group, ackTimeout, maxTries, deadLetter },
      signal: stopRequested(),
      onGap,
      raw: isUndecoded ? UNDECODED : true,
    })
    say('subscribed')
    let wanted = options.count ?? Number.POSITIVE_INFINITY
    if (wanted === 0) return warnOfSlips(client, types, filter)
    void warnOfMisspeltTypes(client, types)
    if (filter) void warnOfUnseenFields(client, types, filter)
    for await (const batch of subscription.batches()) {
      const events = batch.slice(0, wanted)
      if (options.slow === 'drop')
        for (const { dropped } of events) if (dropped) say(`Dropped ${counted(dropped, 'event')}.`)
      await write(Buffer.from(print(events), isUndecoded ? 'latin1' : 'utf8'))
      wanted -= events.length
      if (wanted > 0) continue
      // Asking for the next batch acknowledges the one before, but of the last only some may have been printed.
      if (options.durable || options.group) for (const event of events) void (event as DurableEvent).ack()
      break
    }
  })
}

/** The events that remain are still worth having, so `sub` goes on, and fails at the end. */
function onGap(gap: Gap): void {
  say(new GapError(gap).message)
  process.exitCode = 1
}

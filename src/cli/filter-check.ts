import { setTimeout as sleep } from 'node:timers/promises'
import type { Client } from '../client/client.js'
import { say } from './terminal.js'

const FIRST_WAIT_MS = 250
const LONGEST_WAIT_MS = 10_000

/** Warns of fields that the filter reads and no event has, as soon as there are events to judge by. */
export async function warnOfUnseenFields(client: Client, types: readonly string[], filter: string): Promise<void> {
  for (let waitMs = FIRST_WAIT_MS; ; waitMs = Math.min(waitMs * 1.5, LONGEST_WAIT_MS)) {
    // The subscription itself reports a lost or closed connection.
    const check = await client.checkFilter(types, filter).catch(() => undefined)
    for (const warning of check?.warnings ?? []) say(`Warning: ${warning}`)
    if (check === undefined || check.eventsSeen > 0) return
    await sleep(waitMs, undefined, { ref: false })
  }
}

import { setTimeout as sleep } from 'node:timers/promises'
import type { Client } from '../client/client.js'
import { nearMiss } from '../filters/source.js'
import type { QueryReads } from '../protocol/queries.js'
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

/** A type that nobody has published yet is no fault, unless one is spelt much like it. */
export async function warnOfMisspeltTypes(client: Client, types: readonly string[]): Promise<void> {
  const known = await client.inspection.types().catch(() => [] as string[])
  for (const type of types) {
    const meant = known.includes(type) ? undefined : nearMiss(type, known)
    if (meant) say(`Warning: no event of the type ${type} has been published; did you mean ${meant}?`)
  }
}

/** For a reader that stays in the broker, where nobody would see that its type or its filter never matches. */
export async function warnOfSlips(client: Client, types: readonly string[], filter: string | undefined): Promise<void> {
  await warnOfMisspeltTypes(client, types)
  const check = filter ? await client.checkFilter(types, filter).catch(() => undefined) : undefined
  for (const warning of check?.warnings ?? []) say(`Warning: ${warning}`)
}

/** Warns of what a query reads and its inputs lack, which is the usual reason why one never fires. */
export async function warnOfUnseenInputs(client: Client, name: string, reads: QueryReads): Promise<void> {
  for (const [type, paths] of reads) {
    // This is advice, and the grant may not allow the look.
    const check = await client
      .checkFilter(type, paths.map((path) => `${path} IS NULL`).join(' OR '))
      .catch(() => undefined)
    for (const warning of check?.warnings ?? []) say(`Warning: ${name} reads ${type}, where ${warning}`)
  }
}

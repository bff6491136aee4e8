import * as z from 'zod'
import { compileFilter } from '../../filters/filter.js'
import { QuotedNumberWatch } from '../../filters/quoted-numbers.js'
import { FieldWatch } from '../../filters/unseen-fields.js'
import { answering } from '../../protocol/circuits.js'
import { checkedTypes } from '../../protocol/names.js'
import type { Router } from '../../routing/router.js'
import { answersOf, recentData } from './sampling.js'

const requestSchema = z.object({ types: z.array(z.string()), filter: z.string() })
type Request = z.infer<typeof requestSchema>

const sampleSchema = z.object({
  events: z.number(),
  unseen: z.array(z.object({ field: z.string(), warning: z.string() })),
  misordered: z.array(z.string()),
})
type Sample = z.infer<typeof sampleSchema>

/**
 * Finds the fields that a filter reads and no event has, and numbers that it orders as text. A subscriber cannot tell,
 * since it gets only what matches, so each log looks at some of its own events. Only the verdicts cross a link.
 */
export function offerFieldCheck(router: Router): void {
  router.services.offer(
    'check-filter',
    answering(requestSchema, async (request) => ({ value: await checkEverywhere(router, request) })),
  )
  router.services.offer(
    'sample-fields',
    answering(requestSchema, async (request) => ({ value: await sampleOwnLog(router, request) })),
  )
}

async function checkEverywhere(router: Router, request: Request) {
  const types = checkedTypes(request.types)
  compileFilter(request.filter)
  const logs = [...router.directory.routes.values()].filter(
    (log) => log.reachable && types.some((type) => log.offers(type)),
  )
  const answers = await answersOf(router, logs, { service: 'sample-fields', args: request }, sampleSchema)
  const samples = answers.filter(({ events }) => events > 0)
  const isSeenNowhere = (field: string) => samples.every(({ unseen }) => unseen.some((other) => other.field === field))
  const unseen = (samples[0]?.unseen ?? []).filter(({ field }) => isSeenNowhere(field))
  return {
    eventsSeen: samples.reduce((sum, { events }) => sum + events, 0),
    warnings: [...unseen.map(({ warning }) => warning), ...new Set(samples.flatMap(({ misordered }) => misordered))],
  }
}

async function sampleOwnLog({ log }: Router, { types, filter }: Request): Promise<Sample> {
  const { expression } = compileFilter(filter)
  const watch = new FieldWatch(expression)
  const quoted = new QuotedNumberWatch(expression)
  let events = 0
  for await (const data of recentData(log, types)) {
    watch.see(data)
    quoted.see(data)
    events++
  }
  return { events, unseen: watch.unseen(), misordered: quoted.warnings }
}

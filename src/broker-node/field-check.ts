import { z } from 'zod'
import { compileFilter } from '../filters/filter.js'
import { FieldWatch } from '../filters/unseen-fields.js'
import type { Block } from '../protocol/block.js'
import { answering, call } from '../protocol/circuits.js'
import { within } from '../protocol/clock.js'
import { parseJson } from '../protocol/json.js'
import { checkedTypes } from '../protocol/names.js'
import type { Router } from '../routing/router.js'

const SAMPLE_EVENTS = 1000
const SAMPLE_BYTES = 256 * 1024
const SAMPLED_TYPES = 16
const ANSWER_WAIT_MS = 2000

const requestSchema = z.object({ types: z.array(z.string()), filter: z.string() })
type Request = z.infer<typeof requestSchema>

const sampleSchema = z.object({
  events: z.number(),
  unseen: z.array(z.object({ field: z.string(), warning: z.string() })),
})
type Sample = z.infer<typeof sampleSchema>

/**
 * Finds the fields that a filter reads and no event has. A subscriber cannot tell, since it gets only what matches, so
 * each log looks at some of its own events. Only the verdicts cross a link.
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

async function checkEverywhere({ directory, services, clock }: Router, request: Request) {
  const types = checkedTypes(request.types)
  compileFilter(request.filter)
  const logs = [...directory.routes.values()].filter((log) => log.reachable && types.some((type) => log.offers(type)))
  // This is advice, so a log that cannot answer is left out.
  const ask = (to: string) =>
    call(services.open, { service: 'sample-fields', to, args: request }, sampleSchema).catch(() => undefined)
  const answers = await Promise.all(logs.map(({ name }) => within(clock, ANSWER_WAIT_MS, ask(name))))
  const samples = answers.flatMap((answer) => (answer && answer.value.events > 0 ? answer.value : []))
  const isSeenNowhere = (field: string) => samples.every(({ unseen }) => unseen.some((other) => other.field === field))
  return {
    eventsSeen: samples.reduce((sum, { events }) => sum + events, 0),
    warnings: (samples[0]?.unseen ?? []).filter(({ field }) => isSeenNowhere(field)).map(({ warning }) => warning),
  }
}

async function sampleOwnLog({ log }: Router, { types, filter }: Request): Promise<Sample> {
  const watch = new FieldWatch(compileFilter(filter).expression)
  const recently = { epoch: log.epoch, position: Math.max(0, log.head - SAMPLE_EVENTS) }
  let events = 0
  // Type by type where there are few, so that a busy one does not hide the fields of a quiet one.
  for (const some of types.length > SAMPLED_TYPES ? [types] : types.map((type) => [type])) {
    let { block } = await log.read(recently, some, SAMPLE_BYTES)
    if (block.count === 0) ({ block } = await log.read({ stamp: 0 }, some, SAMPLE_BYTES))
    events += show(block, watch)
  }
  return { events, unseen: watch.unseen() }
}

function show(block: Block, watch: FieldWatch): number {
  let shown = 0
  for (let bytes = 0; shown < Math.min(block.count, SAMPLE_EVENTS) && bytes < SAMPLE_BYTES; shown++) {
    const json = block.json(shown)
    bytes += json.length
    watch.see(parseJson(json))
  }
  return shown
}

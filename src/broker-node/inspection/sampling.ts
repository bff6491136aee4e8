import type { z } from 'zod'
import type { Block } from '../../protocol/block.js'
import { call, type Request } from '../../protocol/circuits.js'
import { within } from '../../protocol/clock.js'
import { type Json, parseJson } from '../../protocol/json.js'
import type { OriginLog } from '../../routing/origin-log.js'
import type { Router } from '../../routing/router.js'

const SAMPLE_EVENTS = 1000
const SAMPLE_BYTES = 256 * 1024
const SAMPLED_TYPES = 16
const ANSWER_WAIT_MS = 2000

/** A sample is advice, so a broker that cannot answer is left out. */
export async function answersOf<Value>(
  { services, clock }: Router,
  brokers: { name: string }[],
  request: Request,
  schema: z.ZodType<Value>,
): Promise<Value[]> {
  const ask = (to: string) => call(services.open, { ...request, to }, schema).catch(() => undefined)
  const answers = await Promise.all(brokers.map(({ name }) => within(clock, ANSWER_WAIT_MS, ask(name))))
  return answers.flatMap((answer) => (answer ? [answer.value] : []))
}

/** The data of some of a log's latest events of these types. */
export async function* recentData(log: OriginLog, types: string[]): AsyncGenerator<Json> {
  // Type by type where there are few, so that a busy one does not hide the fields of a quiet one.
  for (const some of types.length > SAMPLED_TYPES ? [types] : types.map((type) => [type])) {
    const block = await recentBlock(log, some)
    for (
      let at = block.count - 1, bytes = 0;
      at >= Math.max(0, block.count - SAMPLE_EVENTS) && bytes < SAMPLE_BYTES;
      at--
    ) {
      const json = block.json(at)
      bytes += json.length
      yield parseJson(json)
    }
  }
}

/** Looks further and further back until it finds some. */
async function recentBlock(log: OriginLog, types: string[]): Promise<Block> {
  for (let back = SAMPLE_EVENTS; ; back *= 2) {
    const position = Math.max(0, log.head - back)
    const { block } = await log.read({ epoch: log.epoch, position }, types, SAMPLE_BYTES)
    if (block.count > 0 || position === 0) return block
  }
}

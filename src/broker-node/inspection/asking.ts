import type { z } from 'zod'
import { call, type Request } from '../../protocol/circuits.js'
import { within } from '../../protocol/clock.js'
import type { Router } from '../../routing/router.js'

const ANSWER_WAIT_MS = 2000

/** Undefined if the broker fails or is slow to answer, so that one broker's trouble does not hide the others. */
export async function tryAsking<Value>(
  { clock, services }: Router,
  request: Request,
  schema: z.ZodType<Value>,
  open = services.open,
): Promise<Value | undefined> {
  const answer = call(open, request, schema).catch(() => undefined)
  return (await within(clock, ANSWER_WAIT_MS, answer))?.value
}

import type { Plan } from '../plan/statement.js'
import { resultData } from '../results.js'
import { LiveQuery } from './live-query.js'
import { type RunInputs, type RunListener, rejection, runRow } from './run-input.js'
import { typesOf } from './wiring.js'

const LONGEST_SLEEP_MS = 60_000
const SIZE_CHECK_MS = 1000

/** Runs a plan as a broker would, on this machine's clock. Inputs that are not live are read first. */
export async function* runOverStreams(
  plan: Plan,
  inputs: RunInputs,
  onReject: RunListener['onReject'],
  now: () => number,
): AsyncGenerator<unknown[]> {
  const results: unknown[] = []
  const query = new LiveQuery(plan, {
    result: (row) => void results.push(resultData(row)),
    rejected: (row, reason) => onReject?.(...rejection(row, reason)),
  })
  const types = typesOf(plan.result.node)
  const counts = new Map(types.map((type) => [type, 0]))
  const feeders = new Set<string>()
  let checkedAt = now()
  for (const live of [false, true]) {
    const chosen = types.filter((type) => Boolean(inputs[type]!.live) === live)
    for await (const { type, batch } of interleave(chosen, inputs, () => query.nextDue - now())) {
      const stamp = Math.max(now(), query.now)
      for (const [at, data] of batch.entries())
        query.push(runRow(data, type, counts.get(type)! + at, inputs[type]!, stamp), stamp, feeders)
      counts.set(type, counts.get(type)! + batch.length)
      query.advance(stamp)
      if (stamp >= checkedAt + SIZE_CHECK_MS) {
        // Saving is what measures the state and forgets old keys.
        query.save()
        checkedAt = stamp
      }
      if (results.length > 0) yield results.splice(0)
    }
  }
  query.finish()
  yield results
}

/** The batches of several inputs as they come, and an empty one whenever `patienceMs()` runs out first. */
async function* interleave(types: readonly string[], inputs: RunInputs, patienceMs: () => number) {
  const ready: { type: string; batch: readonly unknown[]; taken?: () => void }[] = []
  let open = types.length
  let failure: { error: unknown } | undefined
  let isClosed = false
  let wake = () => {}
  const pump = async (type: string) => {
    for await (const batch of inputs[type]!.open()) {
      if (isClosed) return
      await new Promise<void>((taken) => {
        ready.push({ type, batch, taken })
        wake()
      })
    }
  }
  for (const type of types) {
    pump(type)
      .catch((error) => {
        failure = { error }
      })
      .finally(() => {
        open--
        wake()
      })
  }
  try {
    while (open > 0 && !failure) {
      if (ready.length === 0) {
        let timer: NodeJS.Timeout | undefined
        await new Promise<void>((resolve) => {
          wake = resolve
          timer = setTimeout(resolve, Math.min(Math.max(patienceMs(), 0), LONGEST_SLEEP_MS))
        })
        clearTimeout(timer)
      }
      const next = ready.shift() ?? { type: types[0]!, batch: [] }
      next.taken?.()
      yield next
    }
    if (failure) throw failure.error
  } finally {
    isClosed = true
    for (const { taken } of ready) taken?.()
  }
}

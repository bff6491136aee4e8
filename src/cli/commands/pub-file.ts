import { setTimeout } from 'node:timers/promises'
import type { Client } from '../../client/client.js'
import { messageOf } from '../../protocol/errors.js'
import { parseJson } from '../../protocol/json.js'
import { type EnvelopeFields, envelopeReader, type FieldOptions } from '../files/event-fields.js'
import type { InputFile } from '../files/input-file.js'
import type { Row } from '../files/row.js'
import { Tally } from '../files/tally.js'
import { inTimeOrder } from '../files/time-order.js'
import { aborted, stopRequested } from '../signals.js'
import { counted, say, showProgress } from '../terminal.js'
import { UsageError } from '../usage-error.js'
import { checkStaysSealed, type PubOptions } from './pub.js'

interface Outgoing extends EnvelopeFields {
  readonly line: number
  readonly json: string
}

/** Publishes a file's rows, reporting each bad one and going on. Throws unless all are acknowledged. */
export async function publishFile(client: Client, type: string, file: InputFile, options: PubOptions): Promise<void> {
  await checkStaysSealed(type, options)
  const tally = new Tally(file)
  const stop = AbortSignal.any([stopRequested(), tally.broken])
  const read = outgoing(file.rows(), options, tally)
  const ordered = options.time && !file.live ? inTimeOrder(read) : read
  const batches = options.speed ? paced(ordered, options.speed) : ordered

  async function send(): Promise<void> {
    for await (const batch of batches) {
      await client.ready()
      if (stop.aborted) return
      for (const { line, json, time, id, subject = options.subject } of batch) {
        tally.follow(line, client.publishJson(type, json, { timeMs: time, id, subject, deleted: options.deleted }))
      }
      showProgress(() => `${counted(tally.published, 'event')} published from ${file.name}`)
    }
  }
  try {
    await Promise.race([send(), aborted(stop)])
  } finally {
    await tally.settled()
    tally.badRows.flush()
    if (!tally.broken.aborted) say(`Published ${counted(tally.published, 'event')}.`)
  }
  if (tally.broken.aborted) {
    throw new UsageError(`${tally.broken.reason} Only ${counted(tally.published, 'event')} had been acknowledged.`)
  }
  if (tally.badRows.count > 0) throw new UsageError(`${counted(tally.badRows.count, 'row')} could not be published.`)
  if (stop.aborted) throw new UsageError(`Stopped before the end of ${file.name}.`)
}

async function* outgoing(
  batches: AsyncIterable<Row[]>,
  options: FieldOptions,
  tally: Tally,
): AsyncGenerator<Outgoing[]> {
  const readEnvelope = envelopeReader(options)
  for await (const rows of batches) {
    const events: Outgoing[] = []
    for (const row of rows) {
      try {
        if (row.fault !== undefined) tally.fail(row.line, row.fault)
        else if (!readEnvelope) events.push(row)
        else {
          const { time, subject, id } = readEnvelope(parseJson(row.json))
          events.push({ line: row.line, json: row.json, time, subject, id })
        }
      } catch (error) {
        tally.fail(row.line, `${error instanceof SyntaxError ? 'not JSON: ' : ''}${messageOf(error)}`)
      }
    }
    yield events
  }
}

/** Gives each event when it is due, with the first due now and time running `speed` times as fast. */
async function* paced(batches: AsyncIterable<Outgoing[]>, speed: number): AsyncGenerator<Outgoing[]> {
  let originMs: number | undefined
  for await (const batch of batches) {
    let from = 0
    for (const [at, { time }] of batch.entries()) {
      originMs ??= performance.now() - time! / speed
      const waitMs = () => originMs! + time! / speed - performance.now()
      if (waitMs() < 1) continue
      yield batch.slice(from, at)
      from = at
      // A timer cannot be set for longer than 24 days.
      while (waitMs() >= 1) await setTimeout(Math.min(waitMs(), 2 ** 30))
    }
    yield batch.slice(from)
  }
}

import { setTimeout } from 'node:timers/promises'
import type { Client } from '../../client/client.js'
import { messageOf } from '../../protocol/errors.js'
import { parseJson } from '../../protocol/json.js'
import { checkedTypes } from '../../protocol/names.js'
import { isTimeZone } from '../../protocol/time.js'
import { type BrokerOptions, withClient } from '../broker.js'
import { type EnvelopeFields, envelopeReader, type FieldOptions } from '../files/event-fields.js'
import { type InputFile, openInput } from '../files/input-file.js'
import type { ReadOptions, Row } from '../files/row.js'
import { Tally } from '../files/tally.js'
import { inTimeOrder } from '../files/time-order.js'
import { dataIn } from '../json-argument.js'
import { aborted, stopRequested } from '../signals.js'
import { counted, say, showProgress } from '../terminal.js'
import { UsageError } from '../usage-error.js'

export interface PubOptions extends BrokerOptions, ReadOptions, FieldOptions {
  readonly file?: string
  readonly speed?: number
  readonly subject?: string
  readonly id?: string
  readonly deleted?: boolean
}

interface Outgoing extends EnvelopeFields {
  readonly line: number
  readonly json: string
}

export async function pub(type: string, json: string | undefined, options: PubOptions): Promise<void> {
  if (json !== undefined && options.file) throw new UsageError('Give either JSON or --file, not both.')
  if (options.id && json === undefined) throw new UsageError('--id names one event. For many, use --id-field.')
  if (options.speed && !options.time)
    throw new UsageError('--speed needs --time FIELD, to know when each event is due.')
  if (options.timeZone && !isTimeZone(options.timeZone)) {
    throw new UsageError(`"${options.timeZone}" is not a time zone. Try one such as Europe/Paris.`)
  }
  checkedTypes([type])
  if (json === undefined) {
    const path = options.file ?? '-'
    return withClient(options, async (client) =>
      publishFile(client, type, await openInput(path, options, say), options),
    )
  }
  await checkStaysSealed(type, options)
  const data = dataIn(json)
  const { time, subject = options.subject, id = options.id } = envelopeReader(options)?.(data) ?? {}
  await withClient(options, (client) =>
    client.publishJson(type, json, { timeMs: time, subject, id, deleted: options.deleted }),
  )
}

/** Brokers read an event's subject, id and time, so none of them may be taken from a sealed field. */
export async function checkStaysSealed(type: string, { keys, subjectField, idField, time }: PubOptions): Promise<void> {
  if (!keys) return
  const sealing = await (await import('../../app/keyring-file.js')).sealingFrom(keys)
  for (const [flag, text] of Object.entries({
    '--subject-field': subjectField,
    '--id-field': idField,
    '--time': time,
  })) {
    const field = text && sealing.readBy(type, text)
    if (field)
      throw new UsageError(`"${field}" is sealed, and ${flag} would show it to the brokers. Use another field.`)
  }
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
    if (!tally.broken.aborted) say(`Published ${counted(tally.published, 'event')}.`)
  }
  if (tally.broken.aborted) {
    throw new UsageError(`${tally.broken.reason} Only ${counted(tally.published, 'event')} had been acknowledged.`)
  }
  if (tally.failed > 0) throw new UsageError(`${counted(tally.failed, 'row')} could not be published.`)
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

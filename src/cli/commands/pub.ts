import { checkedTypes } from '../../protocol/names.js'
import { isTimeZone } from '../../protocol/time.js'
import { type BrokerOptions, withClient } from '../broker.js'
import type { FieldOptions } from '../files/event-fields.js'
import type { ReadOptions } from '../files/row.js'
import { dataIn } from '../json-argument.js'
import { say } from '../terminal.js'
import { UsageError } from '../usage-error.js'

export interface PubOptions extends BrokerOptions, ReadOptions, FieldOptions {
  readonly file?: string
  readonly speed?: number
  readonly subject?: string
  readonly id?: string
  readonly deleted?: boolean
}

/** Scripts run it for one event after another, so the readers of files and fields are loaded only where they are needed. */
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
    const [{ openInput }, { publishFile }] = await Promise.all([
      import('../files/input-file.js'),
      import('./pub-file.js'),
    ])
    return withClient(options, async (client) =>
      publishFile(client, type, await openInput(path, options, say), options),
    )
  }
  await checkStaysSealed(type, options)
  const data = dataIn(json)
  const readsFields = options.time || options.subjectField || options.idField
  const read = readsFields ? (await import('../files/event-fields.js')).envelopeReader(options) : undefined
  const { time, subject = options.subject, id = options.id } = read?.(data) ?? {}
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

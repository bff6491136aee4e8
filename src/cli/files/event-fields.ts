import { compileFilter, compileValue } from '../../filters/filter.js'
import { readStep } from '../../filters/paths.js'
import { abridged, didYouMean, SourceError } from '../../filters/source.js'
import { toText, type Value } from '../../filters/values.js'
import { type Json, stringifyJson } from '../../protocol/json.js'
import { readTime } from '../../protocol/time.js'
import { fieldNames } from '../output/printer.js'
import { FileError } from './row.js'

/** The flags that take part of each event's envelope from its data. */
export interface FieldOptions {
  readonly time?: string
  readonly timeZone?: string
  readonly subjectField?: string
  readonly idField?: string
}

export interface EnvelopeFields {
  time?: number
  subject?: string
  id?: string
}

/** Undefined if no flag needs the data. The reader throws, with the reason, on a row that lacks what is asked. */
export function envelopeReader(options: FieldOptions): ((data: Json) => EnvelopeFields) | undefined {
  if (!options.time && !options.subjectField && !options.idField) return undefined
  const time = options.time ? timeReader(options.time, options.timeZone) : undefined
  const subject = options.subjectField ? textReader(options.subjectField) : undefined
  const id = options.idField ? textReader(options.idField) : undefined
  return (data) => ({ time: time?.(data), subject: subject?.(data), id: id?.(data) })
}

/** `field` may be a column's name as it stands, such as `Trade Date`, or else a path or an expression. */
function valueReader(field: string): (data: Json) => Value {
  try {
    const evaluate = compileValue(compileFilter(field).expression)
    return (data) => readStep(data, field) ?? evaluate(data)
  } catch (error) {
    if (!(error instanceof SourceError)) throw error
    return (data) => readStep(data, field)
  }
}

function required(field: string): (data: Json) => Value {
  const read = valueReader(field)
  return (data) => {
    const value = read(data)
    if (value !== null) return value
    const names = fieldNames(data)
    throw new FileError(`no value for "${field}"${names.includes(field) ? '' : didYouMean(field, names)}`)
  }
}

function timeReader(field: string, zone: string | undefined): (data: Json) => number {
  const read = required(field)
  return (data) => {
    const value = read(data)
    const timeMs = readTime(value, zone)
    if (timeMs !== null) return timeMs
    throw new FileError(`"${field}" is ${abridged(stringifyJson(value))}, which is not an ISO 8601 or epoch time`)
  }
}

function textReader(field: string): (data: Json) => string {
  const read = required(field)
  return (data) => {
    const value = read(data)
    return toText(value) ?? stringifyJson(value)
  }
}

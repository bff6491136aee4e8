import type { Event } from '../../../client/event.js'
import { type Json, parseJson } from '../../../protocol/json.js'

type Fields = Record<string, Json>

/** An event on its way to the table. */
export interface SinkRow {
  event: Event
  /** Where the sink stands once this one is written. */
  cursor: string
  /** Its data as an object's JSON, which PostgreSQL can read. */
  json: string
  fields: Fields
}

/** Escapes are taken in turn, so that the text `\u0000`, whose backslash is escaped, is left alone. */
const ESCAPE = /\\\\|\\ud[89ab]..\\ud[c-f]..|(\\u0000|\\ud[89a-f]..)/gi

/** PostgreSQL's text cannot hold NUL or half of a surrogate pair. Each becomes U+FFFD. */
function storable(json: string): string {
  return json.includes('\\u') ? json.replace(ESCAPE, (whole, unfit) => (unfit ? '\ufffd' : whole)) : json
}

/** Data that is not an object, such as a bare reading, is the field `value`. */
export function rowOf(event: Event, cursor: string): SinkRow {
  const given = storable(event.json).trim()
  const json = given.startsWith('{') ? given : `{"value":${given}}`
  return { event, cursor, json, fields: parseJson(json) as Fields }
}

/** PostgreSQL takes the last of two fields that have one name. `more` is a list of `,"name":value`. */
export function withFields(json: string, more: string): string {
  if (more === '') return json
  const start = json.slice(0, -1).trimEnd()
  return `${start}${storable(start === '{' ? more.slice(1) : more)}}`
}

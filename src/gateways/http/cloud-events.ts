import { isUtf8 } from 'node:buffer'
import type { IncomingHttpHeaders } from 'node:http'
import { unescape as percentDecoded } from 'node:querystring'
import { createScanner } from 'jsonc-parser'
import * as z from 'zod'
import { jsonFault } from '../../broker-node/publishing/checks.js'
import type { PublishOptions } from '../../client/event.js'
import { cloudEventSchema } from '../../protocol/cloud-event.js'
import { messageOf } from '../../protocol/errors.js'
import { checked } from '../../protocol/frame.js'
import { refused } from './bodies.js'

const JSON_TYPE = /^[^;]*[/+]json\s*(?:;|$)/i
const FORM_TYPE = /^application\/x-www-form-urlencoded/i

export interface CloudEvent {
  json: string
  options: PublishOptions & Required<Pick<PublishOptions, 'cloudEvent'>>
}

const attributesSchema = z.looseObject({
  specversion: z.literal('1.0', 'only version 1.0 is known'),
  id: z.string('it needs an id'),
  subject: z.string().optional(),
  time: z.string().optional(),
})

const notCloudEvent = (reason: string): Error => refused(`it is not a CloudEvent: ${reason}`)

function optionsOf(attributes: object): CloudEvent['options'] {
  const given = Object.fromEntries(Object.entries(attributes).filter(([, value]) => value !== null))
  const { specversion: _version, id, subject, time, ...others } = checked(given, attributesSchema, notCloudEvent)
  return { id, subject, time, cloudEvent: checked(others, cloudEventSchema, notCloudEvent) }
}

/** The attributes are in headers, and the body is the data. */
export function binaryCloudEvent(headers: IncomingHttpHeaders, body: Buffer): CloudEvent {
  const given = headers['content-type']
  // A form is what curl and Python call a body unless they are told otherwise.
  const type = FORM_TYPE.test(given ?? '') && jsonFault(body.toString()) === undefined ? undefined : given
  const named = Object.entries(headers).filter(([name]) => name.startsWith('ce-'))
  const attributes = Object.fromEntries(named.map(([name, value]) => [name.slice(3), percentDecoded(String(value))]))
  const options = optionsOf({ ...attributes, datacontenttype: type ?? null })
  if (body.length === 0) return { json: 'null', options }
  if (!isUtf8(body)) return { json: `"${body.toString('base64')}"`, options: { ...options, encoding: 'base64' } }
  if (JSON_TYPE.test(type ?? 'application/json')) return { json: body.toString(), options }
  return { json: JSON.stringify(body.toString()), options: { ...options, encoding: 'text' } }
}

export function structuredCloudEvent(text: string): CloudEvent {
  const { data: _data, data_base64: base64, ...attributes } = checked(parsed(text), z.looseObject({}), notCloudEvent)
  const options = optionsOf(attributes)
  if (base64 === undefined || base64 === null) {
    return { json: membersOf(text).findLast(({ key }) => key === 'data')?.json ?? 'null', options }
  }
  return { json: `"${checked(base64, z.base64(), notCloudEvent)}"`, options: { ...options, encoding: 'base64' } }
}

/** The text of each event. */
export function cloudEventsIn(batch: string): string[] {
  if (!Array.isArray(parsed(batch))) throw refused('A batch of CloudEvents is a JSON array.')
  return membersOf(batch).map(({ json }) => json)
}

function parsed(text: string): unknown {
  try {
    return JSON.parse(text)
  } catch (error) {
    throw refused(`it is not valid JSON: ${messageOf(error)}`)
  }
}

/** The members of a sound JSON object or array, as they were written. */
function membersOf(text: string): { key: string | undefined; json: string }[] {
  const members: ReturnType<typeof membersOf> = []
  const scanner = createScanner(text, true)
  let key: string | undefined
  let start = 0
  let depth = 0
  do {
    scanner.scan()
    const at = scanner.getTokenOffset()
    const mark = text[at]!
    if (depth === 1 && ',:]}'.includes(mark)) {
      const json = text.slice(start, at).trim()
      if (mark === ':') key = JSON.parse(json)
      else if (json) members.push({ key, json })
      start = at + 1
    }
    if (depth === 0) start = at + 1
    depth += Number(mark === '{' || mark === '[') - Number(mark === '}' || mark === ']')
  } while (depth > 0)
  return members
}

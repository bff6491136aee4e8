import { isUtf8 } from 'node:buffer'
import { Block } from '../../protocol/block.js'
import { cloudEventSchema } from '../../protocol/cloud-event.js'
import { messageOf } from '../../protocol/errors.js'
import { mqttAttributesSchema } from '../../protocol/mqtt-attributes.js'
import { ANY_TYPE, isReservedType, REPLY_TYPE, RETAINED_TYPE, typeSchema } from '../../protocol/names.js'
import { ShapeLearner } from '../../protocol/quick-json/fields.js'
import type { Gleaner } from '../../protocol/quick-json/gleaning.js'
import { type Attributes, EVENT_LIMIT_BYTES, JSON_DEPTH_LIMIT } from '../../protocol/record.js'

const RESULT_ATTRIBUTES: ReadonlySet<string> = new Set<keyof Attributes>(['partial', 'revision', 'early', 'cause'])
const TEXT_LIMIT = 1024
/** That of an MQTT topic. */
const SUBJECT_LIMIT = 65_535
/** Above what the longest attributes take, with every character escaped. */
const ATTRIBUTES_LIMIT_BYTES = 1024 * 1024
/** The furthest from 1970 that a Date can be. */
const TIME_LIMIT_MS = 8.64e15

const QUOTE = 0x22
const BACKSLASH = 0x5c
const OPENING_BRACE = 0x7b
const CLOSING_BRACE = 0x7d
/** Setting it turns a square bracket into its brace. */
const BRACE_BIT = 0x20

const COPY_FAULT = `events of type "${RETAINED_TYPE}", and no others, name the type that they copy`

const checker = new ShapeLearner(new Set())

// Each function here gives the reason why an event is refused, or undefined if it is sound.

export function typeFault(type: string): string | undefined {
  if (type === ANY_TYPE) return `"${ANY_TYPE}" stands for every type; name one`
  if (isReservedType(type) && type !== REPLY_TYPE && type !== RETAINED_TYPE)
    return 'types that start with "$" are reserved for brokers'
  return typeSchema.safeParse(type).error?.issues[0]?.message
}

export function recordFault(block: Block, at: number, gleaner?: Gleaner): string | undefined {
  const start = block.starts[at]!
  const end = block.ends[at]!
  if (end - start > EVENT_LIMIT_BYTES)
    return `the event has ${end - start} bytes, and the limit is ${EVENT_LIMIT_BYTES}`
  if ((block.ascii === false || end - start > 2 * JSON_DEPTH_LIMIT) && gleaner?.skim(block, at)) return undefined
  if (block.ascii === false && !isUtf8(block.payload.subarray(start, end))) return 'the event is not valid UTF-8'
  return jsonFault(block.json(at), gleaner, block, at)
}

/** With a `gleaner`, `json` is the data of that event of the block. */
export function jsonFault(json: string, gleaner?: Gleaner, block = Block.empty, at = 0): string | undefined {
  if (json.length > 2 * JSON_DEPTH_LIMIT) {
    if (!gleaner && checker.skim(json) !== undefined) return undefined
    if (isTooDeep(json)) return `the data is nested more than ${JSON_DEPTH_LIMIT} levels deep`
  }
  try {
    if (gleaner) gleaner.read(block, at, json)
    else checker.read(json)
  } catch (error) {
    return `the data is not valid JSON: ${messageOf(error)}`
  }
}

export function isTooDeep(json: string): boolean {
  let opened = 0
  for (const bracket of '[{') {
    for (let at = json.indexOf(bracket); at >= 0 && opened <= JSON_DEPTH_LIMIT; at = json.indexOf(bracket, at + 1))
      opened++
  }
  if (opened <= JSON_DEPTH_LIMIT) return false
  let depth = 0
  for (let at = 0; at < json.length; at++) {
    const code = json.charCodeAt(at)
    if (code === QUOTE) {
      for (at++; at < json.length && json.charCodeAt(at) !== QUOTE; at++) if (json.charCodeAt(at) === BACKSLASH) at++
    } else if ((code | BRACE_BIT) === CLOSING_BRACE) depth--
    else if ((code | BRACE_BIT) === OPENING_BRACE && ++depth > JSON_DEPTH_LIMIT) return true
  }
  return false
}

/** The event's attributes, if it has any, or as text the reason why they are refused. */
export function checkedAttributes(
  block: Block,
  at: number,
  author: 'client' | 'broker' = 'client',
): Attributes | string | undefined {
  const sizeBytes = block.dataStart(at) - block.starts[at]!
  if (sizeBytes === 0) return block.types[at] === RETAINED_TYPE ? COPY_FAULT : undefined
  if (sizeBytes > ATTRIBUTES_LIMIT_BYTES)
    return `the subject, id and other attributes can have at most ${ATTRIBUTES_LIMIT_BYTES} bytes`
  let attributes: unknown
  try {
    attributes = block.attributes(at)
  } catch {
    return 'the attributes are not valid JSON'
  }
  if (typeof attributes !== 'object' || !attributes || Array.isArray(attributes))
    return 'the attributes are not an object'
  if ('copyOf' in attributes !== (block.types[at] === RETAINED_TYPE)) return COPY_FAULT
  for (const name in attributes) {
    if (author === 'broker' && RESULT_ATTRIBUTES.has(name)) continue
    const fault = attributeFault(name, attributes[name as keyof object])
    if (fault) return fault
  }
  return attributes
}

function attributeFault(name: string, value: unknown): string | undefined {
  switch (name) {
    case 'subject':
    case 'id':
    case 'replyTo': {
      if (typeof value !== 'string') return `the ${name} must be text`
      if (name === 'id' && value === '') return 'the id cannot be empty'
      const limit = name === 'subject' ? SUBJECT_LIMIT : TEXT_LIMIT
      return value.length > limit ? `the ${name} can have at most ${limit} characters` : undefined
    }
    case 'qos':
      return value === 0 || value === 1 || value === 2 ? undefined : 'the QoS is 0, 1 or 2'
    case 'encoding':
      return value === 'text' || value === 'base64' ? undefined : 'the encoding is "text" or "base64"'
    case 'mqtt':
      return mqttAttributesSchema.safeParse(value).error?.issues[0]?.message
    case 'cloudEvent':
      return cloudEventSchema.safeParse(value).error?.issues[0]?.message
    case 'copyOf':
      return typeof value === 'string' && !isReservedType(value) ? typeFault(value) : 'that type cannot be retained'
    case 'timeMs':
      return typeof value === 'number' && Math.abs(value) <= TIME_LIMIT_MS ? undefined : 'the time is not a valid date'
    case 'deleted':
      return typeof value === 'boolean' ? undefined : '"deleted" must be true or false'
    default:
      return `a publisher cannot set the attribute "${name.slice(0, 40)}"`
  }
}

import type { z } from 'zod'
import { Block } from './block.js'
import { MalformedFrameError, NUMBER_BYTES, Reader, textBytes, Writer } from './bytes.js'
import { CovercastError } from './errors.js'

/** A JSON header, then which events each recipient gets, then the events, each once. */
export interface Frame<Header> {
  header: Header
  block: Block
  /** The indexes in `block` of the events for the header's n-th recipient. */
  picksOf(recipient: number): number[]
}

export function encodeFrame(header: object, block = Block.empty): Buffer {
  return packFrame(header, block, []).bytes
}

/** With `selections`, one for each recipient, the frame holds only the `events` that some recipient gets. */
export function packFrame(
  header: object,
  block: Block,
  selections: readonly number[][],
): { bytes: Buffer; events: Block } {
  const json = JSON.stringify(header)
  const { union, renumber } = unionOf(block, selections)
  let capacity = textBytes(json) + NUMBER_BYTES + union.capacityBytes
  const runs: number[] = []
  for (const picks of selections) addRuns(runs, picks, renumber)
  capacity += runs.length * NUMBER_BYTES
  const writer = new Writer(capacity)
  writer.text(json)
  writer.number(selections.length)
  for (const number of runs) writer.number(number)
  union.write(writer)
  return { bytes: writer.finish(), events: union }
}

function unionOf(block: Block, selections: readonly number[][]): { union: Block; renumber?: number[] } {
  if (selections.length === 0) return { union: block }
  if (selections.length === 1) return { union: block.select(selections[0]!) }
  const renumber = new Array<number>(block.count).fill(-1)
  for (const picks of selections) for (const at of picks) renumber[at] = 0
  const kept: number[] = []
  for (let at = 0; at < block.count; at++) if (renumber[at] === 0) renumber[at] = kept.push(at) - 1
  return { union: block.select(kept), renumber }
}

/**
 * A count of numbers, which are pairs of how many events to skip and how many to take: short both for a relay's many
 * and a subscription's few.
 */
function addRuns(runs: number[], picks: readonly number[], renumber: number[] | undefined): void {
  if (!renumber) return void runs.push(2, 0, picks.length)
  const first = runs.push(0)
  let next = 0
  for (const pick of picks) {
    const at = renumber[pick]!
    if (at === next && runs.length > first) runs[runs.length - 1]!++
    else runs.push(at - next, 1)
    next = at + 1
  }
  runs[first - 1] = runs.length - first
}

export function decodeFrame<Header>(bytes: Buffer, schema: z.ZodType<Header>): Frame<Header> {
  const reader = new Reader(bytes)
  const header = parseHeader(reader.text(), schema)
  const offsets: number[] = []
  for (let recipients = reader.count(); recipients > 0; recipients--) {
    offsets.push(reader.offset)
    for (let numbers = reader.count(); numbers > 0; numbers--) reader.number()
  }
  const block = Block.read(reader)
  const picksOf = (recipient: number): number[] => {
    reader.offset = offsets[recipient] ?? bytes.length
    let picks: number[] | undefined
    let at = 0
    for (let numbers = reader.count(); numbers > 0; numbers -= 2) {
      at += reader.number()
      const end = at + reader.number()
      if (end > block.count) throw new MalformedFrameError('it names an event that it does not hold')
      // A literal has room for just its one number, and most of a crowd of subscriptions get no more.
      if (at < end) picks ??= [at++]
      while (at < end) picks!.push(at++)
    }
    return picks ?? []
  }
  return { header, block, picksOf }
}

function parseHeader<Header>(json: string, schema: z.ZodType<Header>): Header {
  let header: unknown
  try {
    header = JSON.parse(json)
  } catch {
    throw new MalformedFrameError('its header is not JSON')
  }
  return checked(header, schema, (reason) => new MalformedFrameError(reason))
}

/** Checks a value against its schema, and names the first thing that is wrong with it. */
export function checked<Value>(
  value: unknown,
  schema: z.ZodType<Value>,
  errorOf = (reason: string): Error => new CovercastError('bad_request', `Bad request: ${reason}`),
): Value {
  const result = schema.safeParse(value)
  if (result.success) return result.data
  const { path, message } = result.error.issues[0]!
  throw errorOf(path.length > 0 ? `${path.join('.')}: ${message}` : message)
}

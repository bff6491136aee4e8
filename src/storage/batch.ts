import { crc32 } from 'node:zlib'
import { Block } from '../protocol/block.js'
import { Writer } from '../protocol/bytes.js'
import type { Batch, StoredBatch } from './store.js'

const CHUNK_BYTES = 256 * 1024
/** What an event adds to a chunk beside its record, so that a chunk of tiny events is not slow to read. */
const EVENT_COST_BYTES = 16
const CHECKSUM_BYTES = 4
const COLUMNS = ['types', 'positions', 'stamps', 'starts', 'ends'] as const
const ARGUMENTS_LIMIT = 10_000

/** `block` holds the chunk's events of one type, and at least one. */
export function encodeBatch(type: number, chunk: number, block: Block): Batch {
  const writer = new Writer(CHECKSUM_BYTES + block.capacityBytes)
  writer.offset = CHECKSUM_BYTES
  block.write(writer)
  const bytes = writer.finish()
  bytes.writeUInt32BE(crc32(bytes.subarray(CHECKSUM_BYTES)))
  const { count, positions, stamps } = block
  const recordBytes = block.recordBytes()
  return {
    type,
    chunk,
    bytes,
    stamp: stamps[0]!,
    first: positions[0]!,
    last: positions[count - 1]!,
    count,
    recordBytes,
  }
}

/** Undefined if the batch is damaged. */
export function decodeBatch({ bytes }: StoredBatch): Block | undefined {
  const body = bytes.subarray(CHECKSUM_BYTES)
  return body.length > 0 && bytes.readUInt32BE() === crc32(body) ? Block.decode(body) : undefined
}

/** Cuts blocks, whose events share a stamp, into chunks, and those into batches. */
export function batchesOf(blocks: readonly Block[], numberOf: (type: string) => number): Batch[] {
  const batches: Batch[] = []
  for (const block of blocks) {
    const { count, types, starts, ends } = block
    for (let at = 0; at < count; ) {
      const picksByType = new Map<string, number[]>()
      let picks: number[] = []
      const first = at
      for (let bytes = 0; at < count; at++) {
        bytes += ends[at]! - starts[at]! + EVENT_COST_BYTES
        if (bytes > CHUNK_BYTES && at > first) break
        if (at === first || types[at] !== types[at - 1]) {
          picks = picksByType.get(types[at]!) ?? []
          picksByType.set(types[at]!, picks)
        }
        picks.push(at)
      }
      const chunk = block.positions[at - 1]!
      for (const [type, chosen] of picksByType) batches.push(encodeBatch(numberOf(type), chunk, block.select(chosen)))
    }
  }
  return batches
}

/**
 * Many publishers of one event each then share a batch and a frame, while large blocks are spared a copy. For a `crowd`
 * of recipients the copy pays, since each of them costs something for every block.
 */
export function joinSmall(blocks: readonly Block[], crowd = false): Block[] {
  const limitBytes = crowd ? 4 * CHUNK_BYTES : CHUNK_BYTES
  const runs: Block[][] = []
  let roomBytes = 0
  for (const block of blocks) {
    if (block.count === 0) continue
    const sizeBytes = crowd || block.payload.length < CHUNK_BYTES / 16 ? block.payload.length : CHUNK_BYTES
    if (sizeBytes > roomBytes) {
      runs.push([])
      roomBytes = limitBytes
    }
    runs.at(-1)!.push(block)
    roomBytes -= sizeBytes
  }
  return runs.map(joinBlocks)
}

/** One block of all the events, in order of position. */
export function joinBlocks(blocks: readonly Block[]): Block {
  if (blocks.length <= 1) return blocks[0] ?? Block.empty
  const joined = new Block(Buffer.concat(blocks.map((block) => block.payload)))
  if (blocks.some(({ gleaned }) => gleaned)) {
    const all = blocks.map(({ gleaned, count }) => gleaned ?? { by: new Array(count), values: new Array(count) })
    joined.gleaned = { by: concat(all.map(({ by }) => by)), values: concat(all.map(({ values }) => values)) }
  }
  for (const column of COLUMNS)
    Object.assign(joined, { [column]: concat<unknown>(blocks.map((block) => block[column])) })
  const { positions, starts, ends } = joined
  let at = 0
  let offset = 0
  let interleaved = false
  for (const { count, payload } of blocks) {
    interleaved ||= at > 0 && positions[at]! < positions[at - 1]!
    for (const end = at + count; at < end; at++) {
      starts[at]! += offset
      ends[at]! += offset
    }
    offset += payload.length
  }
  return interleaved ? inOrder(joined) : joined
}

/** `flat` is ten times slower, and pushing leaves three times the garbage. */
function concat<Item>(lists: readonly Item[][]): Item[] {
  if (lists.length <= ARGUMENTS_LIMIT) return ([] as Item[]).concat(...lists)
  const half = lists.length >> 1
  return concat(lists.slice(0, half)).concat(concat(lists.slice(half)))
}

function inOrder(block: Block): Block {
  const { types, positions, stamps, starts, ends } = block
  const sorted = new Block(block.payload)
  for (const at of positions.map((_, index) => index).sort((a, b) => positions[a]! - positions[b]!)) {
    sorted.push(types[at]!, positions[at]!, stamps[at]!, starts[at]!, ends[at]!)
  }
  return sorted
}

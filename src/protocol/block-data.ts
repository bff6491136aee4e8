import type { Block } from './block.js'
import { type Json, mayHoldBigInteger, parseJson } from './json.js'

/** A parser for this block's events, which has looked for big integers once for all of them, and for all readers. */
export function parserFor(block: Block): (json: string) => Json {
  block.isExact ??= block.ascii !== false && !mayHoldBigInteger(block.ascii)
  return block.isExact ? parseBracketed : parseJson
}

/** Events touch in a block, so only within brackets is a number sure to have been seen whole. */
function parseBracketed(json: string): Json {
  return json.charCodeAt(0) === 0x7b ? JSON.parse(json) : parseJson(json)
}

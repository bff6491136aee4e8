import type { Block } from './block.js'
import { type Json, mayHoldBigInteger, parseJson } from './json.js'

/** Returns a parser for the JSON of this block's events, having looked for big integers once for all of them. */
export function parserFor(block: Block): (json: string) => Json {
  const text = block.ascii
  return text !== false && !mayHoldBigInteger(text) ? parseBracketed : parseJson
}

/** Events touch in a block, so only within brackets is a number sure to have been seen whole. */
function parseBracketed(json: string): Json {
  return json.charCodeAt(0) === 0x7b ? JSON.parse(json) : parseJson(json)
}

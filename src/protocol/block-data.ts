import type { Block } from './block.js'
import { type Json, mayHoldBigInteger, parseJson } from './json.js'

/** Returns a parser for the JSON of this block's events, having looked for big integers once for all of them. */
export function parserFor(block: Block): (json: string) => Json {
  const text = block.ascii
  return text !== false && !mayHoldBigInteger(text) ? JSON.parse : parseJson
}

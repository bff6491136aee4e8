import type { Block } from './block.js'
import { type Json, mayHoldBigInteger, parseJson } from './json.js'

/** Returns a parser for `count` of this block's events. If that is many, it looks for big integers once for all. */
export function parserFor(block: Block, count = block.count): (json: string) => Json {
  if (count * 2 < block.count) return parseJson
  const text = block.ascii
  return text !== false && !mayHoldBigInteger(text) ? parseBracketed : parseJson
}

const parsers = new WeakMap<Block, (json: string) => Json>()

/** For those who each read a few of the same block's events. */
export function sharedParserFor(block: Block): (json: string) => Json {
  if (!parsers.has(block)) parsers.set(block, parserFor(block))
  return parsers.get(block)!
}

/** Events touch in a block, so only within brackets is a number sure to have been seen whole. */
function parseBracketed(json: string): Json {
  return json.charCodeAt(0) === 0x7b ? JSON.parse(json) : parseJson(json)
}

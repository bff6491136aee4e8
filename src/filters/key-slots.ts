import { hashOf } from './normal-form/hash.js'
import { isWritable, type Value, valueKey } from './values.js'

/** A split query's keys fall into this many slots, and each of its parts has a run of them. */
export const KEY_SLOTS = 1024

/** `texts` are a key's values as `valueKey` spells them. Stored state lies where this put it, so it must not change. */
export function slotOfTexts(texts: readonly string[]): number {
  let hash = 0
  for (const text of texts) hash = hashOf(text, hash)
  return hash % KEY_SLOTS
}

/** Equal for values that group together. One that cannot be a key has a slot too, so that some part rejects its row. */
export const keySlot = (values: readonly Value[]): number =>
  slotOfTexts(values.map((value) => (isWritable(value) ? valueKey(value) : '')))

import type { Filter } from '../../filters/filter.js'
import { fieldsRead } from '../../filters/tree.js'
import type { Block } from '../../protocol/block.js'
import { BlockEnvelope } from '../../protocol/envelope.js'
import { type FieldReader, fieldReader } from '../../protocol/json-fields.js'
import { type Access, forbidden } from '../../security/access.js'

/** Gives the reason why the event at an index may not be published, or undefined. Its JSON must be sound. */
export type Veto = (at: number) => string | undefined

const readers = new WeakMap<Filter, FieldReader>()

/** Undefined where all of the block is allowed without a look at its events. */
export function vetoOf(accesses: readonly Access[], block: Block, source: string): Veto | undefined {
  const rules = new Map<string, [Access, Filter | false][]>()
  let restricted = false
  for (let at = 0; at < block.count; at++) {
    const type = block.types[at]!
    if (type === block.types[at - 1] || rules.has(type)) continue
    const checks = accesses.flatMap((access): [Access, Filter | false][] => {
      const filter = access.publishFilter(type)
      return filter === true ? [] : [[access, filter]]
    })
    rules.set(type, checks)
    restricted ||= checks.length > 0
  }
  if (!restricted) return undefined
  const envelope = new BlockEnvelope(block, source)
  return (at) => {
    const type = block.types[at]!
    envelope.at = at
    for (const [{ principal }, filter] of rules.get(type)!) {
      if (!filter) return forbidden(principal, `publishing "${type}"`).message
      if (filter.matches(readerOf(filter)(block.json(at)), envelope)) continue
      return forbidden(principal, `this event: it allows "${type}" only where ${filter.text.replaceAll('\n', '')}`)
        .message
    }
  }
}

function readerOf(filter: Filter): FieldReader {
  let reader = readers.get(filter)
  if (!reader) {
    reader = fieldReader(fieldsRead(filter.expression))
    readers.set(filter, reader)
  }
  return reader
}

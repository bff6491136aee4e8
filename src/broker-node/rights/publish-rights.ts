import type { Filter } from '../../filters/filter.js'
import { fieldsRead } from '../../filters/tree.js'
import type { Block } from '../../protocol/block.js'
import { BlockEnvelope } from '../../protocol/envelope.js'
import { WantedFields } from '../../protocol/quick-json/gleaning.js'
import { type Access, forbidden } from '../../security/access.js'

/** Gives the reason why the event at an index may not be published, or undefined. Its JSON must be sound. */
export type Veto = (at: number) => string | undefined

interface Rule {
  access: Access
  filter: Filter | false
  fields: WantedFields | false
}

const readers = new WeakMap<Filter, WantedFields>()

/** Undefined where all of the block is allowed without a look at its events. */
export function vetoOf(accesses: readonly Access[], block: Block, source: string): Veto | undefined {
  const rules = new Map<string, Rule[]>()
  let restricted = false
  for (let at = 0; at < block.count; at++) {
    const type = block.types[at]!
    if (type === block.types[at - 1] || rules.has(type)) continue
    const checks = accesses.flatMap((access): Rule[] => {
      const filter = access.publishFilter(type)
      return filter === true ? [] : [{ access, filter, fields: filter && readerOf(filter) }]
    })
    rules.set(type, checks)
    restricted ||= checks.length > 0
  }
  if (!restricted) return undefined
  const envelope = new BlockEnvelope(block, source)
  let type: string | undefined
  let own: Rule[] = []
  return (at) => {
    if (type !== block.types[at]) own = rules.get(block.types[at]!)!
    type = block.types[at]!
    envelope.at = at
    for (const { access, filter, fields } of own) {
      if (!filter || !fields) return forbidden(access.principal, `publishing "${type}"`).message
      if (filter.matches(fields.of(block, at), envelope)) continue
      return forbidden(
        access.principal,
        `this event: it allows "${type}" only where ${filter.text.replaceAll('\n', '')}`,
      ).message
    }
  }
}

function readerOf(filter: Filter): WantedFields {
  let reader = readers.get(filter)
  if (!reader) {
    reader = new WantedFields(fieldsRead(filter.expression))
    readers.set(filter, reader)
  }
  return reader
}

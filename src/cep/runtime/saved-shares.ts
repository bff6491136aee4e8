import { slotOfTexts } from '../../filters/key-slots.js'
import type { KeyedNode } from '../plan/node.js'
import type { Split } from '../plan/split.js'
import type { Plan } from '../plan/statement.js'
import { decode } from './encoding.js'
import { wire } from './wiring.js'

/** A saved record, under the name that it is to have in the part that gets its slot. */
export interface MovedRecord {
  readonly slot: number
  readonly name: string
  readonly bytes: Uint8Array
}

/**
 * A part's saved keys, each with its slot. They are numbered anew from `firstSerial`, using no more numbers than there
 * are records, so that several parts' keys can be loaded together. The steps that do not divide are left out.
 */
export function* recordsBySlot(
  plan: Plan,
  split: Split,
  records: ReadonlyMap<string, Uint8Array>,
  firstSerial: number,
): Generator<MovedRecord> {
  let serial = firstSerial
  for (const [stage, node] of stagesOf(plan).entries()) {
    const places = split.steps.get(node)
    if (!places) continue
    const prefix = `${stage}/`
    const snapshots = [...records.keys()].filter((name) => name.startsWith(prefix) && !name.includes('.'))
    for (const old of Float64Array.from(snapshots, (name) => Number(name.slice(prefix.length))).sort()) {
      const [from, to] = [prefix + old, prefix + serial++]
      const bytes = records.get(from)!
      const texts = valuesIn(decode<[text: string]>(bytes)[0], node.inputs[0]!.key.length)
      const slot = slotOfTexts(places.map((place) => texts[place]!))
      yield { slot, name: to, bytes }
      for (let part = 1; records.has(`${from}.${part}`); part++) {
        yield { slot, name: `${to}.${part}`, bytes: records.get(`${from}.${part}`)! }
      }
    }
  }
}

/** In the order in which a live query numbers them. */
function stagesOf({ result, options }: Plan): KeyedNode[] {
  const nodes: KeyedNode[] = []
  const ignore = () => {}
  wire(result.node, options, ignore, ignore, (node) => {
    nodes.push(node)
    return { lane: () => ignore }
  })
  return nodes
}

/** Undoes `groupKey`. */
function valuesIn(key: string, count: number): string[] {
  if (count === 1) return [key]
  const texts: string[] = []
  for (let at = 0; at < key.length; ) {
    const start = key.indexOf(':', at) + 1
    at = start + Number(key.slice(at, start - 1))
    texts.push(key.slice(start, at))
  }
  return texts
}

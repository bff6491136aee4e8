import type { Expression } from '../../filters/ast.js'
import { KEY_SLOTS } from '../../filters/key-slots.js'
import { printExpression } from '../../filters/printer.js'
import { errorAt, type Source } from '../../filters/source.js'
import { AT_SOURCES } from '../options.js'
import { type Lineage, merged } from './lineage.js'
import { inputsOf, type KeyedInput, type KeyedNode, type PlanNode, typeRead } from './node.js'
import type { Plan } from './statement.js'

/** How a query's work divides by key, so that its parts together give what it would whole. */
export interface Split {
  /** For each type, the values of an event that decide its slot. */
  readonly keys: ReadonlyMap<string, readonly Expression[]>
  /** For each step that divides, the places in its key that hold those values. */
  readonly steps: ReadonlyMap<KeyedNode, readonly number[]>
  /** The tables that are joined by some other key. Every part has all of their rows. */
  readonly wholeTables: readonly string[]
}

/** One value that all steps have in their keys. */
interface SharedValue {
  readonly lineage: Lineage
  readonly places: ReadonlyMap<KeyedNode, number>
}

/** Throws, with the reason, unless the statement can run where its options say. */
export function checkPlacement(plan: Plan, source: Source): void {
  const { statement, options, result } = plan
  const refuse = (option: string, reason: string) =>
    errorAt(source, statement.options.find(({ name }) => name.text === option)!.name.start, reason)
  if (options.at === AT_SOURCES && result.isTable) {
    throw refuse('at', "a table's rows are kept at one broker, so it cannot run at its sources")
  }
  if ((options.parallelism ?? 1) === 1) return
  if (options.at !== undefined)
    throw refuse('parallelism', 'parallelism chooses its own brokers, so it cannot go with at')
  const split = splitOf(plan)
  if (typeof split === 'string') throw refuse('parallelism', `this query cannot be split: ${split}`)
}

/** The split, or else why there is none. */
export function splitOf({ result, options }: Plan): Split | string {
  if (result.isTable) return "a table's rows are kept at one broker; split the queries that feed it or join it"
  if (options.clock === 'data') return "with clock = 'data', each key's clock depends on the rows of all the others"
  const steps = stepsOf(result.node)
  const needed = steps.filter((step) => !isLookup(step))
  const whole = needed.find(({ inputs, sharesClock }) => sharesClock || inputs[0]!.key.length === 0)
  if (whole) return `"${whole.label}" brings all keys together; ${TWO_QUERIES}`
  const [first] = needed.length > 0 ? needed : steps.filter(({ inputs }) => inputs[0]!.key.length > 0).slice(-1)
  if (!first) return 'it has no PARTITION BY, GROUP BY or join key'
  const reads = leavesOf(result.node)
  const tries = first.inputs[0]!.key.map((_, place) => sharedValue(first, place, steps, reads))
  const found = tries.filter((each) => typeof each !== 'string').sort((a, b) => b.places.size - a.places.size)
  const [best] = found
  if (!best) return tries[0] as string
  const values = found.filter(({ places }) => [...best.places.keys()].every((step) => places.has(step)))
  const tables = steps.filter(isLookup).flatMap(({ inputs }) => inputs.filter(isTableInput))
  const wholeTables = tables.flatMap(({ node }) => leavesOf(node)).filter((type) => !best.lineage.has(type))
  const keyless = reads.find((type) => !best.lineage.has(type) && !wholeTables.includes(type))
  if (keyless !== undefined) return `no step gives the events of "${keyless}" a key`
  return {
    keys: new Map([...best.lineage.keys()].map((type) => [type, values.map(({ lineage }) => lineage.get(type)!)])),
    steps: new Map([...best.places.keys()].map((step) => [step, values.map(({ places }) => places.get(step)!)])),
    wholeTables: [...new Set(wholeTables)],
  }
}

/** The first and last slot of one of `count` parts. */
export const slotsOf = (index: number, count: number): [number, number] => [
  Math.ceil((index * KEY_SLOTS) / count),
  Math.ceil(((index + 1) * KEY_SLOTS) / count) - 1,
]

export const partOfSlot = (slot: number, count: number): number => Math.floor((slot * count) / KEY_SLOTS)

export const slotText = (key: readonly Expression[]): string =>
  `key_slot(${key.map((value) => printExpression(value)).join(', ')})`

const TWO_QUERIES = 'split the keyed steps as one query, and read its results with another'

function sharedValue(first: KeyedNode, place: number, steps: KeyedNode[], reads: string[]): SharedValue | string {
  const places = new Map<KeyedNode, number>()
  let lineage = valueAt(first.inputs.filter(isStreamInput), place)
  if (!lineage) return unknownKey(first)
  for (const step of steps.filter((each) => !isLookup(each))) {
    const known: Lineage = lineage
    const fits = (at: number) => merged([known, valueAt(step.inputs, at)])
    const all = [...step.inputs[0]!.key.keys()]
    const at = step === first ? place : all.find(fits)
    if (at === undefined) {
      const isKnown = all.some((each) => valueAt(step.inputs, each))
      return isKnown ? `"${step.label}" and "${first.label}" share no key; ${TWO_QUERIES}` : unknownKey(step)
    }
    lineage = fits(at)!
    places.set(step, at)
  }
  for (const step of steps.filter(isLookup)) {
    const known: Lineage = lineage
    const { node } = step.inputs.find(isTableInput)!
    const [table] = leavesOf(node)
    const canDivide = !hasState(node) && reads.filter((type) => type === table).length === 1
    const at = step.inputs[0]!.key.findIndex((_, each) => {
      const stream = valueAt(step.inputs.filter(isStreamInput), each)
      return canDivide && merged([known, stream])?.size === known.size && merged([known, valueAt(step.inputs, each)])
    })
    if (at < 0 && leavesOf(node).some((type) => known.has(type))) return unknownKey(first)
    if (at < 0) continue
    lineage = merged([known, valueAt(step.inputs, at)])!
    places.set(step, at)
  }
  return { lineage, places }
}

const unknownKey = ({ label }: KeyedNode): string =>
  `the key of "${label}" cannot be worked out from each event alone, at its origin, by built-in functions; ${TWO_QUERIES}`

const valueAt = (inputs: readonly KeyedInput[], place: number): Lineage | undefined =>
  merged(inputs.map(({ lineageAt }) => lineageAt?.(place)))

const isOfTables = (node: PlanNode): boolean =>
  (node.kind === 'step' && node.readsTable === true) ||
  (typeRead(node) === undefined && inputsOf(node).every(isOfTables))

/** A table that is published, and so can be read again from its log. */
const isTableInput = ({ time, node }: KeyedInput): boolean => time === 'table' && isOfTables(node)
const isStreamInput = (input: KeyedInput): boolean => !isTableInput(input)
const isLookup = ({ inputs }: KeyedNode): boolean => inputs.some(isTableInput)

const below = (node: PlanNode): readonly PlanNode[] => (typeRead(node) === undefined ? inputsOf(node) : [])
const hasState = (node: PlanNode): boolean => node.kind === 'keyed' || below(node).some(hasState)
const leavesOf = (node: PlanNode): string[] => [typeRead(node) ?? below(node).flatMap(leavesOf)].flat()

/** The keyed steps that streams pass through, last first. */
function stepsOf(node: PlanNode): KeyedNode[] {
  if (node.kind !== 'keyed') return below(node).flatMap(stepsOf)
  return [node, ...node.inputs.filter(isStreamInput).flatMap((input) => stepsOf(input.node))]
}

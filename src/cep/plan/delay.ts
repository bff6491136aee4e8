import { inputsOf, isTimed, type KeyedNode, type PlanNode } from './node.js'

/** The nearest keyed node on each way into `node`, or undefined for a way that comes straight from events. */
function feedersOf(node: PlanNode): (KeyedNode | undefined)[] {
  return inputsOf(node).flatMap((input) => {
    if (input.kind === 'source') return [undefined]
    return input.kind === 'keyed' ? [input] : feedersOf(input)
  })
}

/**
 * How much longer than `latenessMs` a live node must wait, so that the query's own earlier steps never make a row late.
 * A minute's bar, say, reaches a join a minute after the trades that it is to meet there.
 */
export function upstreamDelayMs(node: KeyedNode, latenessMs: number): number {
  const feeders = feedersOf(node)
  if (feeders.length > 1) return Math.max(...feeders.map((feeder) => totalDelayMs(feeder, latenessMs)))
  return feeders[0]?.isDisordered ? (feeders[0].delayMs ?? 0) : 0
}

function totalDelayMs(node: KeyedNode | undefined, latenessMs: number): number {
  if (!node) return 0
  const before = Math.max(...feedersOf(node).map((feeder) => totalDelayMs(feeder, latenessMs)))
  return isTimed(node) ? before + latenessMs + (node.delayMs ?? 0) : before
}

/** A pattern or window that feeds a node. */
interface SlowFeeder {
  readonly feeder: KeyedNode
  /** The node reads its results by the time of their last row. */
  readonly byEnd: boolean
  /** The results of several of its keys may meet in one key of the node. */
  readonly mixesKeys: boolean
}

export function slowFeeders(node: KeyedNode): SlowFeeder[] {
  return node.inputs.flatMap(({ node: input, time, keyNames = [] }) => {
    if (typeof time === 'string') return []
    return (input.kind === 'keyed' ? [input] : feedersOf(input)).flatMap((feeder) => {
      if (!feeder?.operator.owedMs) return []
      const { endColumns, keyColumns = feeder.inputs[0]!.keyNames! } = feeder
      const byEnd = endColumns !== undefined && (time.isEnvelope || endColumns.includes(time.name!))
      return { feeder, byEnd, mixesKeys: keyColumns.some((name) => !keyNames.includes(name)) }
    })
  })
}

/** Those that a live node waits for. Where it keeps their keys apart, each key's results come in order anyway. */
export const awaitedFeeders = (node: KeyedNode): SlowFeeder[] => slowFeeders(node).filter(({ mixesKeys }) => mixesKeys)

/** How far out of time order the rows of `node` may be, as far as is known. Undefined if they come straight from events. */
export function resultDelayMs(node: PlanNode): number | undefined {
  const feeders = node.kind === 'keyed' ? [node] : feedersOf(node).filter((feeder) => feeder !== undefined)
  return feeders.length === 0 ? undefined : Math.max(...feeders.map((feeder) => totalDelayMs(feeder, 0)))
}

import type { Expression, Step } from '../../filters/ast.js'
import { printExpression } from '../../filters/printer.js'
import { mapChildren, nodesOf } from '../../filters/tree.js'
import type { SelectItem } from '../sql/ast.js'
import type { PlanContext } from './context.js'
import { inputsOf, type PlanNode, typeRead } from './node.js'
import type { Part, Relation } from './relation.js'
import { asFilter, partsRead } from './scope.js'

/** Where a value comes from: for each type whose events can give it, an expression that reads it from such an event. */
export type Lineage = ReadonlyMap<string, Expression>

/** The lineage of a path into a part's rows, where that is known. */
export type Trace = (steps: readonly Step[]) => Lineage | undefined

export const ownFields =
  (type: string): Trace =>
  (steps) =>
    new Map([[type, { kind: 'path', steps, start: 0, end: 0, dataAt: typeof steps[0] === 'string' ? undefined : 0 }]])

/** Undefined if one is unknown, or if two read the same type differently. */
export function merged(lineages: readonly (Lineage | undefined)[]): Lineage | undefined {
  const all = new Map<string, Expression>()
  for (const lineage of lineages) {
    if (!lineage) return undefined
    for (const [type, expression] of lineage) {
      if (all.has(type) && printExpression(all.get(type)!) !== printExpression(expression)) return undefined
      all.set(type, expression)
    }
  }
  return all
}

/** For rows whose `columns` hold the values of `expressions` over `relation`. */
export function throughColumns(
  columns: readonly string[],
  expressions: readonly Expression[],
  relation: Relation,
  context: PlanContext,
): Trace {
  const known = new Map<string, Lineage | undefined>()
  return ([column, ...steps]) => {
    const name = column as string
    const expression = expressions[columns.indexOf(name)]
    if (!known.has(name)) known.set(name, expression && lineageOf(expression, relation, context))
    const lineage = known.get(name)
    if (!lineage || steps.length === 0) return lineage
    const deeper = (origin: Expression) =>
      origin.kind === 'path' ? { ...origin, steps: [...origin.steps, ...steps] } : undefined
    return merged([...lineage].map(([type, origin]) => deeper(origin) && new Map([[type, deeper(origin)!]])))
  }
}

/** For the result of a SELECT, where `starred` are the parts that its stars pass on. */
export function throughSelect(
  items: readonly SelectItem[],
  starred: readonly Part[],
  relation: Relation,
  context: PlanContext,
): Trace {
  const written = items.filter((item) => item.kind === 'column')
  const names = written.map(({ name }) => name)
  const expressions = written.map(({ expression }) => expression)
  const ofWritten = throughColumns(names, expressions, relation, context)
  return (steps) => {
    const name = steps[0] as string
    if (names.includes(name)) return ofWritten(steps)
    const listing = starred.find(({ columns }) => columns?.includes(name))
    const open = starred.filter(({ columns }) => !columns)
    return (listing ?? (open.length === 1 ? open[0] : undefined))?.trace?.(steps)
  }
}

export function lineageOf(expression: Expression, relation: Relation, context: PlanContext): Lineage | undefined {
  const [part, ...others] = partsRead(expression, relation)
  if (!part || others.length > 0) return undefined
  const own = asFilter(expression, { ...relation, parts: [{ ...part, pick: undefined }] }, context)
  if (!own || own.kind === 'path') return own && part.trace?.(own.steps)
  const nodes = nodesOf(own)
  const readsEnvelope = nodes.some(({ kind }) => kind === 'envelope')
  const asTheyCame = typesPassedOn(relation.node)
  if (nodes.some(({ kind }) => kind === 'lambda') || (readsEnvelope && !asTheyCame)) return undefined
  const path = nodes.find((node) => node.kind === 'path')
  const types = path ? [...(part.trace?.(path.steps)?.keys() ?? [])] : (asTheyCame ?? [])
  return types.length === 0 ? undefined : merged(types.map((type) => overEvents(own, type, part)))
}

/** Only plain copies are followed: a computed time, say, is otherwise to a function than its text is. */
function overEvents(expression: Expression, type: string, { trace }: Part): Lineage | undefined {
  let isKnown = true
  const rewrite = (node: Expression): Expression => {
    if (node.kind !== 'path') return mapChildren(node, rewrite)
    const origin = trace?.(node.steps)?.get(type)
    isKnown &&= origin?.kind === 'path'
    return origin ?? node
  }
  const rewritten = rewrite(expression)
  return isKnown ? new Map([[type, rewritten]]) : undefined
}

/** The types that a node reads, if its rows still have those events' envelopes. */
function typesPassedOn(node: PlanNode): string[] | undefined {
  const type = typeRead(node)
  if (type !== undefined) return [type]
  if (node.kind === 'keyed') return undefined
  const types = inputsOf(node).map(typesPassedOn)
  return types.every((each) => each !== undefined) ? types.flat() : undefined
}

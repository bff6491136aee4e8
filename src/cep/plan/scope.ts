import type { EnvelopeField, Expression, Path, Step } from '../../filters/ast.js'
import { compileExpression, type Evaluator, type Scope } from '../../filters/evaluator.js'
import { pathReader } from '../../filters/paths.js'
import { didYouMean, errorAt } from '../../filters/source.js'
import { mapChildren, nodesOf } from '../../filters/tree.js'
import type { Value } from '../../filters/values.js'
import { callUserScalar } from '../functions.js'
import type { Row } from '../row.js'
import type { PlanContext } from './context.js'
import type { Part, Relation } from './relation.js'

/** A place where a path may find its value. */
interface Reading {
  readonly part: Part
  readonly steps: readonly Step[]
}

/** The places that a path may mean, to be tried in order. Empty if it names a column that cannot exist. */
function readingsOf(path: Path, parts: readonly Part[]): Reading[] {
  const [first, ...rest] = path.steps
  const mayBeAlias = path.dataAt === 1 || (path.dataAt === undefined && typeof rest[0] === 'string')
  const named = mayBeAlias ? parts.filter((part) => part.alias === first) : []
  if (named.length === 0) return path.dataAt === 1 ? [] : holdersOf(path.steps, parts)
  const mayBeField = path.dataAt === undefined ? named.filter((part) => part.aliasIsType) : []
  return [...holdersOf(rest, named), ...holdersOf(path.steps, mayBeField)]
}

function holdersOf(steps: readonly Step[], parts: readonly Part[]): Reading[] {
  const listing = parts.filter((part) => steps.length === 0 || part.columns?.includes(steps[0] as string))
  const isShared = parts.some(({ shared }) => shared?.includes(steps[0] as string))
  const holders =
    listing.length > 0 && !isShared ? listing : parts.filter((part) => !part.columns || listing.includes(part))
  return holders.map((part) => ({ part, steps }))
}

function readerOf({ part: { pick }, steps }: Reading): Evaluator<Row> {
  const read = pathReader(steps)
  return pick ? (row) => read(pick(row)?.data) : (row) => read(row.data)
}

function compilePath(path: Path, { parts }: Relation, context: PlanContext): Evaluator<Row> {
  const readings = readingsOf(path, parts)
  if (readings.length === 0) throw unknownColumn(path, parts, context)
  if (readings.some(({ part, steps }) => steps.length === 0 && !part.columns)) context.readsWholeRows()
  if (readings.every(({ part }) => part.type !== undefined)) {
    context.readsInput(readings.map(({ part, steps }) => ({ type: part.type!, path: withSteps(path, steps) })))
  }
  return readings.map(readerOf).reduce((first, second) => (row) => first(row) ?? second(row))
}

/** The path less any alias, which is taken off its extent too. */
function withSteps(path: Path, steps: readonly Step[]): Path {
  return steps.length === path.steps.length ? path : { ...path, steps, start: path.end }
}

function unknownColumn(path: Path, parts: readonly Part[], { source }: PlanContext): Error {
  const named = parts.filter((part) => part.alias === path.steps[0])
  const isQualified = named.length > 0 && path.steps.length > 1
  const name = String(path.steps[isQualified ? 1 : 0])
  const columns = (isQualified ? named : parts).flatMap((part) => part.columns ?? [])
  const hint = didYouMean(name, columns) || (columns.length > 0 ? `; there are ${columns.join(', ')}` : '')
  return errorAt(source, path.start, `there is no column "${name}" here${hint}`)
}

function compileEnvelope(field: EnvelopeField, { parts }: Relation, context: PlanContext): Evaluator<Row> {
  const name = field.name === 'time' ? 'timeMs' : field.name
  const read: Evaluator<Row> = name === 'id' ? (row) => row.id?.toString() ?? null : (row) => row[name] ?? null
  if (field.qualifier === undefined) return read
  const part = parts.find(({ alias }) => alias === field.qualifier)
  if (!part) throw errorAt(context.source, field.start, `nothing in FROM is called "${field.qualifier}"`)
  const { pick } = part
  if (!pick) return read
  return (row) => {
    const picked = pick(row)
    return picked && read(picked)
  }
}

/** Compiles `node` if it calls one of the user's scalar functions. */
export function userScalar<In>(
  node: Expression,
  compile: (argument: Expression) => Evaluator<In>,
  context: PlanContext,
): Evaluator<In> | undefined {
  const scalar = node.kind === 'call' && context.functions.scalars.get(node.name)
  if (!scalar) return undefined
  const args = node.args.map((argument) => compile(argument))
  return (input): Value =>
    callUserScalar(
      node.name,
      scalar,
      args.map((argument) => argument(input)),
    )
}

export function scopeOf(relation: Relation, context: PlanContext): Scope<Row> {
  return {
    source: context.source,
    timeZone: context.timeZone,
    functionNames: [...context.functions.scalars.keys()],
    path: (path) => compilePath(path, relation, context),
    envelope: (field) => compileEnvelope(field, relation, context),
    resolve: (node, compile) => userScalar(node, compile, context),
  }
}

export function compileOver(expression: Expression, relation: Relation, context: PlanContext): Evaluator<Row> {
  return compileExpression(expression, scopeOf(relation, context))
}

/** The parts of `relation` from which `expression` may take a value. */
export function partsRead(expression: Expression, { parts }: Relation): Part[] {
  const read = nodesOf(expression).flatMap((node) => {
    if (node.kind === 'path') return readingsOf(node, parts).map(({ part }) => part)
    if (node.kind !== 'envelope') return []
    return parts.filter(({ alias }) => node.qualifier === undefined || alias === node.qualifier)
  })
  return [...new Set(read)]
}

/** `expression` as a filter that any broker could apply to the relation's rows, if there is one that means the same. */
export function asFilter(expression: Expression, relation: Relation, context: PlanContext): Expression | undefined {
  const { parts } = relation
  if (parts.length !== 1 || parts[0]!.pick) return undefined
  const isPortable = (node: Expression) =>
    node.kind === 'call'
      ? !context.functions.scalars.has(node.name)
      : node.kind !== 'path' || readingsOf(node, parts).length > 0
  const nodes = nodesOf(expression)
  if (!nodes.every(isPortable)) return undefined
  // Filters read times in UTC.
  if (context.timeZone !== 'UTC' && nodes.some(mayReadTime)) return undefined
  return withoutAliases(expression, parts)
}

const mayReadTime = (node: Expression): boolean =>
  ['timestamp', 'duration', 'cast', 'call'].includes(node.kind) || (node.kind === 'envelope' && node.name === 'time')

function withoutAliases(node: Expression, parts: readonly Part[]): Expression {
  if (node.kind === 'envelope') return { ...node, qualifier: undefined }
  if (node.kind !== 'path') return mapChildren(node, (child) => withoutAliases(child, parts))
  const { start, end } = node
  const args = readingsOf(node, parts).map(({ steps }): Path => {
    return { kind: 'path', steps, start, end, dataAt: typeof steps[0] === 'string' ? undefined : 0 }
  })
  return args.length === 1 ? args[0]! : { kind: 'call', name: 'coalesce', args, start, end }
}

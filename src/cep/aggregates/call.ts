import type { Call, Expression } from '../../filters/ast.js'
import type { Evaluator } from '../../filters/evaluator.js'
import { errorAt } from '../../filters/source.js'
import { nodesOf } from '../../filters/tree.js'
import { toNumber, type Value } from '../../filters/values.js'
import type { PlanContext } from '../plan/context.js'
import type { Aggregate } from './aggregate.js'
import { builtInAggregates, type Definition } from './catalog.js'
import { collecting, distinctCount, distinctly, distinctNumbers, foldAll, refolding } from './collecting.js'
import { count } from './numeric.js'
import { comparatorOf } from './sorting.js'
import { fromUser } from './user.js'

/** An aggregate as one call uses it. */
export interface BoundAggregate<In> {
  readonly aggregate: Aggregate
  /** What to `add` for this row, or undefined to skip it. */
  read(input: In): unknown
}

type Compile<In> = (expression: Expression) => Evaluator<In>

/** Checks the call's arguments, and applies its DISTINCT, ORDER BY and FILTER. The name must pass `isAggregate`. */
export function bindAggregate<In>(call: Call, compile: Compile<In>, context: PlanContext): BoundAggregate<In> {
  const definition = builtInAggregates.get(call.name)
  let bound = definition ? bindBuiltIn(call, definition, compile, context) : bindUsers(call, compile, context)
  if (call.distinct) bound = { ...bound, aggregate: ofDistinct(bound.aggregate, definition) }
  if (call.orderBy?.length) bound = sorted(bound, call.orderBy, compile)
  if (!call.filter) return bound
  const { aggregate, read } = bound
  const passes = compile(call.filter)
  return { aggregate, read: (input) => (passes(input) === true ? read(input) : undefined) }
}

function ofDistinct(aggregate: Aggregate, definition: Definition | undefined): Aggregate {
  if (aggregate === count) return distinctCount
  const fold = aggregate.unmerged ?? aggregate
  return definition?.takes === 'number' && !aggregate.ordered ? distinctNumbers(fold) : refolding(distinctly(fold))
}

function bindBuiltIn<In>(
  call: Call,
  { takes, aggregate }: Definition,
  compile: Compile<In>,
  context: PlanContext,
): BoundAggregate<In> {
  const arity = takes === 'pair' || !('create' in aggregate) ? 2 : 1
  if (call.args.length !== arity) {
    const wanted = arity === 1 ? 'one argument' : 'two arguments'
    throw errorAt(context.source, call.start, `${call.name} takes ${wanted}, not ${call.args.length}`)
  }
  return {
    aggregate:
      'create' in aggregate
        ? aggregate
        : 'withText' in aggregate
          ? aggregate.withText(separatorOf(call, context))
          : aggregate(fractionOf(call, compile, context)),
    read: readerOf(call, takes === 'any' && call.ignoreNulls ? 'value' : takes, compile, context),
  }
}

function readerOf<In>(call: Call, takes: Definition['takes'], compile: Compile<In>, { source }: PlanContext) {
  const argument = call.args[0]!
  if (argument.kind === 'star') {
    if (call.name === 'count' && !call.distinct && argument.qualifier === undefined) return () => true
    if (takes === 'number') throw errorAt(source, argument.start, `${call.name} needs a value, not *`)
  }
  const value = compile(withoutStar(argument))
  if (takes === 'number') return (input: In) => toNumber(value(input)) ?? undefined
  if (takes === 'value') return (input: In) => value(input) ?? undefined
  if (takes === 'any') return value
  if (takes === 'true') return (input: In) => value(input) === true || undefined
  if (takes === 'truth') {
    return (input: In) => {
      const truth = value(input)
      return typeof truth === 'boolean' ? truth : undefined
    }
  }
  const rankOf = compile(call.args[1]!)
  return (input: In) => {
    const rank = rankOf(input)
    return rank === null ? undefined : [value(input), rank]
  }
}

/** `*` and `alias.*` stand for the row's whole data. */
function withoutStar(argument: Expression): Expression {
  if (argument.kind !== 'star') return argument
  const { qualifier, start, end } = argument
  if (qualifier === undefined) return { kind: 'path', steps: [], dataAt: 0, start, end }
  return { kind: 'path', steps: [qualifier], dataAt: 1, start, end }
}

function fractionOf<In>(call: Call, compile: Compile<In>, { source }: PlanContext): number {
  const argument = call.args[1]!
  const isConstant = nodesOf(argument).every(({ kind }) => kind === 'literal' || kind === 'arithmetic')
  const fraction = isConstant ? compile(argument)(undefined as In) : undefined
  if (typeof fraction === 'number' && fraction >= 0 && fraction <= 1) return fraction
  throw errorAt(source, argument.start, `the second argument of ${call.name} must be a number from 0 to 1, such as 0.9`)
}

function separatorOf({ name, args }: Call, { source }: PlanContext): string {
  const argument = args[1]!
  if (argument.kind === 'literal' && typeof argument.value === 'string') return argument.value
  throw errorAt(source, argument.start, `the second argument of ${name} must be text in quotes, such as ', '`)
}

function bindUsers<In>(call: Call, compile: Compile<In>, context: PlanContext): BoundAggregate<In> {
  const args = call.args.map((argument) => compile(withoutStar(argument)))
  return {
    aggregate: fromUser(call.name, context.functions.aggregates.get(call.name)!),
    read(input) {
      const values = args.map((argument) => argument(input))
      return values[0] === null ? undefined : values
    },
  }
}

function sorted<In>(
  { aggregate, read }: BoundAggregate<In>,
  orderBy: NonNullable<Call['orderBy']>,
  compile: Compile<In>,
): BoundAggregate<In> {
  const keys = orderBy.map(({ expression }) => compile(expression))
  const compare = comparatorOf(orderBy)
  return {
    aggregate: collecting<{ value: unknown; keys: Value[] }>((entries) => {
      const values = entries.sort((a, b) => compare(a.keys, b.keys)).map(({ value }) => value)
      return foldAll(aggregate.unmerged ?? aggregate, values)
    }),
    read(input) {
      const value = read(input)
      return value === undefined ? undefined : { value, keys: keys.map((key) => key(input)) }
    },
  }
}

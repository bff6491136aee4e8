import type { Call, EnvelopeField, Expression, Path } from '../../filters/ast.js'
import { compileExpression, type Evaluator, type Scope } from '../../filters/evaluator.js'
import { errorAt, nearMiss } from '../../filters/source.js'
import { mapChildren, nodesOf } from '../../filters/tree.js'
import { isAggregate } from '../aggregates/catalog.js'
import type { PlanContext } from '../plan/context.js'
import type { Relation } from '../plan/relation.js'
import { scopeOf, userScalar } from '../plan/scope.js'
import type { Row } from '../row.js'
import type { Cursor } from './cursor.js'
import type { VariableSet, Variables } from './variables.js'

const MAX_OFFSET = 10_000
const PATTERN_FUNCTIONS = ['prev', 'next', 'first', 'last', 'classifier', 'match_number']

/** Compiles what is read from one row at a time: a field, or the argument of an aggregate, FIRST, LAST, PREV or NEXT. */
export class RowExpressions {
  /** For each variable, how far before its rows PREV looks. */
  readonly lookbacks: number[]
  /** PREV or NEXT is used, so rows outside the match matter. */
  readsNeighbours = false
  /** MATCH_NUMBER() is needed while matching, and not only for a finished match. */
  readsMatchNumber = false
  readonly input: Scope<Row>
  private readonly variables: Variables
  private readonly aliases: readonly (string | undefined)[]
  private readonly context: PlanContext

  constructor(variables: Variables, input: Relation, context: PlanContext) {
    this.variables = variables
    this.input = scopeOf(input, context)
    this.aliases = input.parts.map(({ alias }) => alias)
    this.context = context
    this.lookbacks = variables.names.map(() => 0)
  }

  /** True for a call that needs the match, and not only its arguments. */
  readsMatch(node: Expression): node is Call {
    if (node.kind !== 'call') return false
    return PATTERN_FUNCTIONS.includes(node.name) || isAggregate(node.name, this.context.functions.aggregates)
  }

  /** A scope in which fields and pattern functions mean what the caller says, and all else is as in the input. */
  scope(
    field: (node: Path | EnvelopeField) => Evaluator<Cursor>,
    call: (node: Call) => Evaluator<Cursor>,
  ): Scope<Cursor> {
    const { source, timeZone, functionNames = [] } = this.input
    return {
      source,
      timeZone,
      functionNames: [...functionNames, ...PATTERN_FUNCTIONS],
      path: field,
      envelope: field,
      resolve: (node, compile) => (this.readsMatch(node) ? call(node) : userScalar(node, compile, this.context)),
    }
  }

  /** The variable that `node` itself names: the A of `A.price`, `A.$time`, `A.*` or `CLASSIFIER(A)`. */
  qualifierOf(node: Expression): VariableSet | undefined {
    const { variables } = this
    if (node.kind === 'path') return this.pathQualifier(node)
    if (node.kind === 'envelope' || node.kind === 'star') {
      const name = node.qualifier
      if (name === undefined) return undefined
      return this.aliases.includes(name) ? variables.find(name) : variables.setOf({ name, at: node.start })
    }
    if (node.kind !== 'call' || node.name !== 'classifier' || node.args.length === 0) return undefined
    const [argument] = node.args
    if (node.args.length > 1 || argument?.kind !== 'path' || argument.steps.length !== 1) {
      throw this.error(node, 'CLASSIFIER takes nothing, or the name of a subset')
    }
    return variables.setOf({ name: String(argument.steps[0]), at: argument.start })
  }

  /** Any other first step is a field that holds an object, unless it looks like a slip for a variable. */
  private pathQualifier(path: Path): VariableSet | undefined {
    const [first, second] = path.steps
    const isQualified = path.dataAt === 1 || (path.dataAt === undefined && typeof second === 'string')
    if (!isQualified || typeof first !== 'string') return undefined
    const set = this.variables.find(first)
    const isSlip = /^[A-Z]$/.test(first) || (/^[A-Z]/.test(first) && nearMiss(first, this.variables.names))
    if (set !== undefined || !isSlip || this.aliases.includes(first)) return set
    const hint = this.variables.suggestFor(first) || '.'
    throw this.error(path, `${first} is not in PATTERN${hint} For a field of that name, write $data.${first}`)
  }

  /** The rows that `call` goes over. */
  setOf(call: Call): VariableSet {
    let found: VariableSet | undefined
    for (const node of nodesOf(call)) {
      const set = this.qualifierOf(node) ?? found
      if (found !== undefined && set !== found) {
        const reason = `${call.name.toUpperCase()} reads the rows of one variable, here ${found.name}; for several, name a SUBSET`
        throw this.error(node, reason)
      }
      found = set
    }
    return found ?? this.variables.all
  }

  /** `node` with no variables in its names. */
  unqualified(node: Expression): Expression {
    if (node.kind === 'call' || this.qualifierOf(node) === undefined)
      return mapChildren(node, (child) => this.unqualified(child))
    if (node.kind !== 'path') return { ...node, qualifier: undefined } as Expression
    return { ...node, steps: node.steps.slice(1), dataAt: node.dataAt === 1 ? 0 : undefined }
  }

  /** Reads a field of the cursor's row as a scope must: `$time` is in milliseconds. */
  field(node: Path | EnvelopeField): Evaluator<Cursor> {
    const bare = this.unqualified(node) as typeof node
    const read = bare.kind === 'path' ? this.input.path(bare) : this.input.envelope(bare)
    return (cursor) => read(cursor.row)
  }

  /** Evaluates an argument of `call` on the row `shift` places from the cursor's, which is one of `set`'s. */
  argument(node: Expression, call: Call, set: VariableSet, shift: number): Evaluator<Cursor> {
    const nodes = nodesOf(node)
    const parameters = nodes.flatMap((inner) => (inner.kind === 'lambda' ? [inner.parameter] : []))
    const outside = nodes.find((inner) => inner.kind === 'variable' && !parameters.includes(inner.name))
    if (outside) throw this.error(outside, `a lambda's parameter cannot be used inside ${call.name.toUpperCase()}`)
    const nested = nodes.find((inner) => this.readsMatch(inner))
    if (nested !== undefined && shift !== 0) throw this.nestingError(nested, call)
    if (nested !== undefined) {
      const scope = this.scope(
        (field) => this.field(field),
        (inner) => this.nestedCall(inner, call, set),
      )
      return compileExpression(node, scope)
    }
    const read = compileExpression(this.unqualified(node), this.input)
    if (shift === 0) return (cursor) => read(cursor.row)
    this.readsNeighbours = true
    for (const variable of set.members) this.lookbacks[variable] = Math.max(this.lookbacks[variable]!, -shift)
    return (cursor) => {
      const row = cursor.peek(shift)
      return row === undefined ? null : read(row)
    }
  }

  private nestedCall(call: Call, outer: Call, set: VariableSet): Evaluator<Cursor> {
    const { names } = this.variables
    if (call.name === 'classifier') return (cursor) => names[cursor.variable]!
    if (call.name === 'match_number') {
      this.readsMatchNumber = true
      return (cursor) => cursor.matchNumber
    }
    if (!isShift(call) || PATTERN_FUNCTIONS.includes(outer.name)) throw this.nestingError(call, outer)
    const shift = this.shiftOf(call)
    return this.argument(call.args[0]!, call, set, shift)
  }

  private nestingError(inner: Call, outer: Call): Error {
    const hint = isShift(outer) ? `, unless it is the whole argument, as in PREV(LAST(A.price), 2)` : ''
    const mayBeWhole = ['first', 'last', 'classifier'].includes(inner.name)
    return this.error(
      inner,
      `${inner.name.toUpperCase()} cannot be inside ${outer.name.toUpperCase()}${mayBeWhole ? hint : ''}`,
    )
  }

  /** How far PREV or NEXT moves: backward is negative. */
  shiftOf(call: Call): number {
    const offset = this.offsetOf(call, 1)
    return call.name === 'next' ? offset : 0 - offset
  }

  offsetOf(call: Call, usual: number): number {
    const name = call.name.toUpperCase()
    const [value, offset] = call.args
    const hasExtras = call.distinct || call.filter || call.orderBy || call.ignoreNulls || call.over
    if (value === undefined || value.kind === 'star' || call.args.length > 2 || hasExtras) {
      throw this.error(call, `${name} takes a value and an optional number of rows, as in ${name}(A.price, 2)`)
    }
    if (offset === undefined) return usual
    const rows = offset.kind === 'literal' ? offset.value : null
    if (typeof rows === 'number' && Number.isInteger(rows) && rows >= 0 && rows <= MAX_OFFSET) return rows
    throw this.error(offset, `the offset of ${name} must be a whole number from 0 to ${MAX_OFFSET}`)
  }

  error(node: Expression, reason: string): Error {
    return errorAt(this.context.source, node.start, reason)
  }
}

export const isShift = (call: Call): boolean => call.name === 'prev' || call.name === 'next'

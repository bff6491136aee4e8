import { compileArithmetic, mapSigned } from './arithmetic.js'
import type { Between, Case, Expression, Like, LiteralValue, Subscript, Variable } from './ast.js'
import { applyToTwo, argument, compileCall } from './calls.js'
import { compileCast } from './casts.js'
import { compare, isDistinct, isIn, isInArray } from './comparison.js'
import {
  asCondition,
  asTime,
  asValue,
  type Budget,
  type Cell,
  type CompileChild,
  type Compiled,
  type Compiler,
  type Evaluator,
  type Scope,
  sharing,
  type Type,
  timeWritten,
} from './compiled.js'
import { likeMatcher } from './like.js'
import { connect, negate } from './logic.js'
import { pathReader, readStep } from './paths.js'
import { errorAt } from './source.js'
import { toNumber, toText } from './values.js'

export type { Evaluator, Scope }

/** Compiles to closures: users' text never becomes code. Throws SourceError on what could never be evaluated. */
export function compileExpression<Row>(node: Expression, scope: Scope<Row>): Evaluator<Row> {
  return asValue(new ScopedCompiler(scope).compile(node))
}

/** True only where the expression is TRUE, and so false for NULL. */
export function compileCondition<Row>(node: Expression, scope: Scope<Row>): (row: Row) => boolean {
  const compiler = new ScopedCompiler(scope)
  const condition = asCondition(compiler.compile(node), compiler)
  return (row) => condition(row) === true
}

/** Epoch milliseconds, or null where the value is missing or is no time. */
export function compileTime<Row>(node: Expression, scope: Scope<Row>): (row: Row) => number | null {
  const compiler = new ScopedCompiler(scope)
  return asTime(compiler.compile(node), compiler)
}

export function typeOf<Row>(node: Expression, scope: Scope<Row>): Type {
  return new ScopedCompiler(scope).compile(node).type
}

const NO_PARAMETERS: ReadonlyMap<string, Cell> = new Map()

class ScopedCompiler<Row> implements Compiler<Row> {
  readonly scope: Scope<Row>
  readonly zone: string
  readonly budget: Budget | undefined
  private readonly parameters: ReadonlyMap<string, Cell>

  constructor(scope: Scope<Row>, parameters = NO_PARAMETERS, budget?: Budget) {
    this.budget = budget
    this.scope = scope
    this.zone = scope.timeZone ?? 'UTC'
    this.parameters = parameters
  }

  withParameter(name: string, cell: Cell, budget: Budget): Compiler<Row> {
    return new ScopedCompiler(this.scope, new Map(this.parameters).set(name, cell), budget)
  }

  compile(node: Expression): Compiled<Row> {
    const { scope } = this
    const resolved = scope.resolve?.(node, this.childCompiler())
    if (resolved) return { node, type: 'any', evaluate: resolved }
    switch (node.kind) {
      case 'literal':
        return constant(node, typeOfLiteral(node.value), node.value)
      case 'duration':
        return constant(node, 'duration', node.ms)
      case 'timestamp':
        return constant(node, 'time', timeWritten(node.text, node, scope, this.zone))
      case 'path':
        return { node, type: 'any', evaluate: scope.path(node) }
      case 'envelope':
        return { node, type: node.name === 'time' ? 'time' : 'any', evaluate: scope.envelope(node) }
      case 'variable':
        return { node, type: 'any', evaluate: this.variable(node) }
      case 'subscript':
        return { node, type: 'any', evaluate: subscript(node, this) }
      case 'arithmetic':
        return compileArithmetic(node, this)
      case 'negate':
        return mapSigned(node, this.compile(node.operand), (x) => 0 - x)
      case 'case':
        return compileCase(node, this)
      case 'cast':
        return compileCast(node, this)
      case 'call':
        return compileCall(node, this)
      default:
        return { node, type: 'boolean', evaluate: predicate(node, this) }
    }
  }

  private childCompiler(): CompileChild<Row> {
    return <Other>(node: Expression, scope = this.scope as unknown as Scope<Other>) =>
      asValue(new ScopedCompiler(scope, this.parameters, this.budget).compile(node))
  }

  private variable({ name, steps, start }: Variable): Evaluator<Row> {
    const cell = this.parameters.get(name)
    if (!cell) throw errorAt(this.scope.source, start, `the lambda's parameter "${name}" cannot be used here`)
    const read = pathReader(steps)
    return () => read(cell.value)
  }
}

function constant<Row>(node: Expression, type: Type, value: LiteralValue): Compiled<Row> {
  return { node, type, evaluate: () => value }
}

function typeOfLiteral(value: LiteralValue): Type {
  if (value === null) return 'any'
  return typeof value === 'string' ? 'text' : typeof value === 'boolean' ? 'boolean' : 'number'
}

function predicate<Row>(node: Expression, compiler: Compiler<Row>): Evaluator<Row> {
  const compile = (child: Expression) => compiler.compile(child)
  const condition = (child: Expression) => asCondition(compile(child), compiler)
  switch (node.kind) {
    case 'and':
    case 'or':
      return connect(node.operands.map(condition), node.kind === 'or')
    case 'not':
      return negate(condition(node.operand))
    case 'compare':
      return compare(node.operator, compile(node.left), compile(node.right), compiler)
    case 'between':
      return between(node, compiler)
    case 'in':
      return isIn(compile(node.operand), node.list.map(compile), compiler)
    case 'inArray':
      if (node.array.kind !== 'literal') return isInArray(compile(node.operand), compile(node.array), compiler)
      throw errorAt(compiler.scope.source, node.array.start, "a list goes in parentheses, as in IN ('a', 'b')")
    case 'like':
      return like(node, compiler)
    case 'is':
      return is(compile(node.operand).evaluate, node.value)
    case 'distinct':
      return isDistinct(compile(node.left), compile(node.right), compiler)
    case 'star':
      throw errorAt(compiler.scope.source, node.start, '* stands for whole rows, as in count(*); expected a value')
    default:
      throw errorAt(compiler.scope.source, node.start, 'expected a value; a lambda goes in any_match and the like')
  }
}

function is<Row>(read: Evaluator<Row>, value: null | boolean): Evaluator<Row> {
  return (row) => read(row) === value
}

function between<Row>({ operand, low, high }: Between, compiler: Compiler<Row>): Evaluator<Row> {
  const value = compiler.compile(operand)
  const least = compiler.compile(low)
  const most = compiler.compile(high)
  const isTime = least.type === 'time' || most.type === 'time'
  return sharing(isTime ? { node: operand, type: 'time', evaluate: asTime(value, compiler) } : value, (shared) =>
    connect([compare('>=', shared, least, compiler), compare('<=', shared, most, compiler)], false),
  )
}

type Matcher = ReturnType<typeof likeMatcher>
const matchText = (text: string, matches: Matcher) => matches(text)

function like<Row>({ operand, pattern, escape: escapeChar, ignoreCase }: Like, compiler: Compiler<Row>) {
  const text = argument('text', operand, compiler) as (row: Row) => string | null
  const matcher = argument((source) => likeMatcher(source, escapeChar, ignoreCase), pattern, compiler)
  return applyToTwo(matchText, text, matcher as (row: Row) => Matcher | null)
}

function subscript<Row>(node: Subscript, compiler: Compiler<Row>): Evaluator<Row> {
  const operand = compiler.compile(node.operand).evaluate
  const index = asValue(compiler.compile(node.index))
  return (row) => {
    const container = operand(row)
    const step = Array.isArray(container) ? toNumber(index(row)) : toText(index(row))
    return step === null ? null : readStep(container, step)
  }
}

function compileCase<Row>(node: Case, compiler: Compiler<Row>): Compiled<Row> {
  let type: Type = 'any'
  const choose = (operand?: Compiled<Row>): Evaluator<Row> => {
    const tests: Evaluator<Row>[] = []
    const results: Compiled<Row>[] = []
    for (const branch of node.branches) {
      const when = compiler.compile(branch.when)
      tests.push(operand ? compare('=', operand, when, compiler) : asCondition(when, compiler))
      results.push(compiler.compile(branch.result))
    }
    if (node.otherwise) results.push(compiler.compile(node.otherwise))
    if (results.every((result) => result.type === results[0]!.type)) type = results[0]!.type
    return firstThatHolds(
      tests,
      results.map((result) => (type === 'any' ? asValue(result) : result.evaluate)),
    )
  }
  const evaluate = node.operand ? sharing(compiler.compile(node.operand), choose) : choose()
  return { node, type, evaluate }
}

/** `results` has one for each test, and perhaps one more for when none holds. */
function firstThatHolds<Row>(tests: readonly Evaluator<Row>[], results: readonly Evaluator<Row>[]): Evaluator<Row> {
  return (row) => {
    let at = 0
    while (at < tests.length && tests[at]!(row) !== true) at++
    return at < results.length ? results[at]!(row) : null
  }
}

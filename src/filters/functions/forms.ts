import { mapSigned } from '../arithmetic.js'
import type { Call, Expression } from '../ast.js'
import { compare, isInArray } from '../comparison.js'
import {
  asArray,
  asCondition,
  asValue,
  type Cell,
  type Compiled,
  type Compiler,
  MAX_INNER_ELEMENTS,
  sharing,
} from '../compiled.js'
import { connectElements, negate } from '../logic.js'
import { errorAt } from '../source.js'
import { findText } from '../text-search.js'
import { toText, type Value } from '../values.js'

/** A function that decides for itself whether and how its arguments are evaluated. */
export interface Form {
  readonly arity: readonly [least: number, most: number]
  compile<Row>(call: Call, compiler: Compiler<Row>): Compiled<Row>
}

function coalesce<Row>(node: Call, compiler: Compiler<Row>): Compiled<Row> {
  const choices = node.args.map((arg) => asValue(compiler.compile(arg)))
  const evaluate = (row: Row) => {
    for (const choice of choices) {
      const value = choice(row)
      if (value !== null) return value
    }
    return null
  }
  return { node, type: 'any', evaluate }
}

function nullIf<Row>(node: Call, compiler: Compiler<Row>): Compiled<Row> {
  const operand = compiler.compile(node.args[0]!)
  const evaluate = sharing(operand, (shared) => {
    const equal = compare('=', shared, compiler.compile(node.args[1]!), compiler)
    return (row) => (equal(row) === true ? null : shared.evaluate(row))
  })
  return { node, type: operand.type, evaluate }
}

function choose<Row>(call: Call, compiler: Compiler<Row>): Compiled<Row> {
  const [when, result, otherwise] = call.args as [Expression, Expression, Expression?]
  return compiler.compile({ kind: 'case', branches: [{ when, result }], otherwise, start: call.start, end: call.end })
}

function contains<Row>(node: Call, compiler: Compiler<Row>): Compiled<Row> {
  const [container, sought] = node.args.map((arg) => compiler.compile(arg)) as [Compiled<Row>, Compiled<Row>]
  const evaluate = sharing(container, (whole) =>
    sharing(sought, (part) => {
      const inArray = isInArray(part, whole, compiler)
      return (row) => {
        const text = whole.evaluate(row)
        if (typeof text !== 'string') return inArray(row)
        const piece = toText(part.evaluate(row))
        return piece === null ? null : findText(text, piece) >= 0
      }
    }),
  )
  return { node, type: 'boolean', evaluate }
}

interface Loop<Row> {
  readonly array: (row: Row) => Value[] | null
  readonly cell: Cell
  readonly body: Compiled<Row>
}

function loopOf<Row>({ name, args }: Call, compiler: Compiler<Row>): Loop<Row> {
  const [array, lambda] = args as [Expression, Expression]
  if (lambda.kind !== 'lambda') {
    throw errorAt(compiler.scope.source, lambda.start, `expected a lambda, as in ${name}(readings, r -> r.value > 5)`)
  }
  const cell: Cell = { value: null }
  const budget = compiler.budget ?? { elements: 0 }
  const elements = asArray(compiler.compile(array), compiler)
  const body = compiler.withParameter(lambda.parameter, cell, budget).compile(lambda.body)
  if (compiler.budget) return { array: elements, cell, body }
  const withFreshBudget = (row: Row) => {
    budget.elements = MAX_INNER_ELEMENTS
    return elements(row)
  }
  return { array: withFreshBudget, cell, body }
}

function quantifier(decisive: boolean, negated = false): Form {
  return {
    arity: [2, 2],
    compile(node, compiler) {
      const { array, cell, body } = loopOf(node, compiler)
      const test = connectElements(array, cell, asCondition(body, compiler), decisive)
      return { node, type: 'boolean', evaluate: negated ? negate(test) : test }
    },
  }
}

function eachElement(method: 'filter' | 'transform'): Form {
  return {
    arity: [2, 2],
    compile<Row>(node: Call, compiler: Compiler<Row>) {
      const { array, cell, body } = loopOf(node, compiler)
      const read = method === 'filter' ? asCondition(body, compiler) : asValue(body)
      const evaluate = (row: Row): Value => {
        const elements = array(row)
        if (elements === null) return null
        const visit = (element: Value) => {
          cell.value = element ?? null
          return read(row)
        }
        return method === 'filter' ? elements.filter(visit) : elements.map(visit)
      }
      return { node, type: 'array', evaluate }
    },
  }
}

export const FORMS: Readonly<Record<string, Form>> = {
  coalesce: { arity: [1, Number.POSITIVE_INFINITY], compile: coalesce },
  ifnull: { arity: [2, 2], compile: coalesce },
  nullif: { arity: [2, 2], compile: nullIf },
  if: { arity: [2, 3], compile: choose },
  abs: { arity: [1, 1], compile: (node, compiler) => mapSigned(node, compiler.compile(node.args[0]!), Math.abs) },
  contains: { arity: [2, 2], compile: contains },
  any_match: quantifier(true),
  all_match: quantifier(false),
  none_match: quantifier(true, true),
  filter: eachElement('filter'),
  transform: eachElement('transform'),
}

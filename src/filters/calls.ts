import { isTimeZone } from '../protocol/time.js'
import { finite } from './arithmetic.js'
import type { Call, Expression } from './ast.js'
import { asArray, asTime, asValue, type Compiled, type Compiler, type Evaluator } from './compiled.js'
import { type Parameter, PatternError, type Prepare, type ScalarFunction } from './functions/definition.js'
import { FORMS } from './functions/forms.js'
import { MATHS_FUNCTIONS } from './functions/maths.js'
import { REGEXP_FUNCTIONS } from './functions/regexp.js'
import { STRUCTURE_FUNCTIONS } from './functions/structures.js'
import { TEXT_FUNCTIONS } from './functions/text.js'
import { TIME_FUNCTIONS } from './functions/times.js'
import { abridged, didYouMean, errorAt } from './source.js'
import { toNumber, toText, type Value } from './values.js'

const FUNCTIONS = new Map(
  [TEXT_FUNCTIONS, REGEXP_FUNCTIONS, MATHS_FUNCTIONS, TIME_FUNCTIONS, STRUCTURE_FUNCTIONS].flatMap((table) =>
    Object.entries(table),
  ),
)

export const FUNCTION_NAMES: readonly string[] = [...FUNCTIONS.keys(), ...Object.keys(FORMS)]

const ACROSS_ROWS =
  /^(?:count|sum|avg|min|max|first|last|(?:first|last)_value|(?:array|string)_agg|listagg|median|(?:stddev|var|approx|percentile)\w*|lag|lead|prev|next|classifier|match_number)$/
const ADVICE: readonly [RegExp, string][] = [
  [
    /^(?:now|current_timestamp|current_date|getdate)$/,
    "there is no clock here, so that a replay gives the same answer; use the event's $time",
  ],
  [/^(?:any|some)$/, "write 'x' IN tags, or any_match(tags, t -> …)"],
  [/^(?:exists|is_?null|is_?defined)$/, 'write field IS NULL, or field IS NOT NULL'],
  [
    /^(?:tumble|hop|session|time_bucket)/,
    'a window goes in FROM: FROM TUMBLE(trades, ts, 1 MINUTE) GROUP BY window_start',
  ],
  [/^group_concat$/, "write string_agg(x, ',')"],
  [/^(?:len|size)$/, 'use length for text, and cardinality for an array'],
]

export function compileCall<Row>(call: Call, compiler: Compiler<Row>): Compiled<Row> {
  const form = Object.hasOwn(FORMS, call.name) ? FORMS[call.name] : undefined
  if (form) {
    checkShape(call, compiler, ...form.arity)
    return form.compile(call, compiler)
  }
  const definition = FUNCTIONS.get(call.name)
  if (!definition) throw errorAt(compiler.scope.source, call.start, describeUnknown(call, compiler))
  const { takes, required = takes.length, repeats, gives } = definition
  checkShape(call, compiler, required, repeats ? Number.POSITIVE_INFINITY : takes.length)
  const evaluate = invocation(definition, call, compiler)
  if (gives !== 'number') return { node: call, type: gives, evaluate }
  return {
    node: call,
    type: gives,
    evaluate(row) {
      const result = evaluate(row)
      return result === null ? null : finite((result as number) + 0)
    },
  }
}

function describeUnknown<Row>({ name, over }: Call, { scope }: Compiler<Row>): string {
  if (ACROSS_ROWS.test(name) || (over && scope.source.label === 'Filter')) {
    return scope.source.label === 'Filter'
      ? `${name}() works across events, and a filter sees one at a time; use it in a query, and subscribe to the results`
      : `${name}() works across rows, and cannot be used here`
  }
  const advice = ADVICE.find(([names]) => names.test(name))?.[1]
  const hint = advice ? `; ${advice}` : didYouMean(name, [...FUNCTION_NAMES, ...(scope.functionNames ?? [])])
  return `unknown function "${abridged(name)}"${hint}`
}

function checkShape<Row>(call: Call, { scope }: Compiler<Row>, least: number, most: number): void {
  const { name, args, start } = call
  if (call.distinct || call.filter || call.over || call.ignoreNulls || call.orderBy || call.semantics) {
    const clauses = 'DISTINCT, ORDER BY, FILTER, IGNORE NULLS, OVER, RUNNING and FINAL'
    throw errorAt(scope.source, start, `${name}() works on one row; ${clauses} are for functions across rows`)
  }
  if (args.length >= least && args.length <= most) return
  const range = least === most ? `${least}` : Number.isFinite(most) ? `${least} to ${most}` : `${least} or more`
  throw errorAt(scope.source, start, `${name}() takes ${range} argument${range === '1' ? '' : 's'}, not ${args.length}`)
}

type Argument<Row> = (row: Row) => unknown

function invocation<Row>(definition: ScalarFunction, call: Call, compiler: Compiler<Row>): Evaluator<Row> {
  const { takes, repeats } = definition
  const apply = definition.apply as (...args: unknown[]) => Value
  const args = call.args.map((arg, at) => argument(takes[at] ?? takes.at(-1)!, arg, compiler))
  if (takes[args.length] === 'zone') args.push(() => compiler.zone)
  const isStrict = !takes.includes('nullable')
  if (isStrict && !repeats && args.length === 1) return applyToOne(apply, args[0]!)
  if (isStrict && !repeats && args.length === 2) return applyToTwo(apply, args[0]!, args[1]!)
  return (row) => {
    const values = new Array<unknown>(args.length)
    for (let at = 0; at < args.length; at++) {
      values[at] = args[at]!(row)
      if (isStrict && values[at] === null) return null
    }
    return repeats ? apply(values) : apply(...values)
  }
}

function applyToOne<Row>(apply: (a: unknown) => Value, only: Argument<Row>): Evaluator<Row> {
  return (row) => {
    const a = only(row)
    return a === null ? null : apply(a)
  }
}

export function applyToTwo<Row, A, B>(
  apply: (a: A, b: B) => Value,
  first: (row: Row) => A | null,
  second: (row: Row) => B | null,
): Evaluator<Row> {
  return (row) => {
    const a = first(row)
    const b = a === null ? null : second(row)
    return a === null || b === null ? null : apply(a, b)
  }
}

export function argument<Row>(parameter: Parameter, node: Expression, compiler: Compiler<Row>): Argument<Row> {
  const compiled = compiler.compile(node)
  if (parameter === 'time') return asTime(compiled, compiler)
  if (parameter === 'array') return asArray(compiled, compiler)
  const read = asValue(compiled)
  if (parameter === 'value' || parameter === 'nullable') return read
  if (parameter === 'zone') return prepared(checkedZone, compiled.node, read, compiler)
  if (typeof parameter === 'function') return prepared(parameter, compiled.node, read, compiler)
  return parameter === 'text' ? (row) => toText(read(row)) : (row) => toNumber(read(row))
}

function checkedZone(name: string): string {
  if (isTimeZone(name)) return name
  throw new PatternError("unknown time zone; name one as in 'Europe/Paris' or 'UTC'")
}

function prepared<Row>(prepare: Prepare, node: Expression, read: Evaluator<Row>, compiler: Compiler<Row>) {
  const attempt = (text: string | null) => {
    try {
      return text === null ? null : prepare(text)
    } catch (error) {
      if (!(error instanceof PatternError)) throw error
      if (node.kind === 'literal') throw errorAt(compiler.scope.source, node.start, error.message)
      return null
    }
  }
  let lastText = node.kind === 'literal' ? toText(node.value) : null
  let last = attempt(lastText)
  if (node.kind === 'literal') return () => last
  return (row: Row) => {
    const text = toText(read(row))
    if (text !== lastText) last = attempt(text)
    lastText = text
    return last
  }
}

import type { Value } from '../filters/values.js'
import { CovercastError, messageOf } from '../protocol/errors.js'
import { parseJson, stringifyJson } from '../protocol/json.js'

/** A user's scalar function. It gets null for a missing value, and must give the same answer for the same arguments. */
// biome-ignore lint/suspicious/noExplicitAny: users annotate their own parameters
export type UserScalar = (...args: any[]) => unknown

/** A user's aggregate function. Its state must be plain data. It is not given rows whose first argument is NULL. */
// biome-ignore lint/suspicious/noExplicitAny: users annotate their own state and parameters
export interface UserAggregate<State = any> {
  create(): State
  // biome-ignore lint/suspicious/noExplicitAny: as above
  add(state: State, ...args: any[]): State
  /** Optional. With it, overlapping windows share their work. */
  merge?(older: State, newer: State): State
  result(state: State): unknown
}

/** As users give them: the exports of a module, or an object like them. */
export type Functions = Readonly<Record<string, UserScalar | UserAggregate>>

/** By name in lower case, as calls have them. */
export interface UserFunctions {
  readonly scalars: ReadonlyMap<string, UserScalar>
  readonly aggregates: ReadonlyMap<string, UserAggregate>
}

const isAggregate = (given: unknown): given is UserAggregate =>
  typeof given === 'object' &&
  given !== null &&
  ['create', 'add', 'result'].every((method) => typeof Reflect.get(given, method) === 'function')

export function userFunctions(functions: Functions = {}): UserFunctions {
  const scalars = new Map<string, UserScalar>()
  const aggregates = new Map<string, UserAggregate>()
  for (const [name, given] of Object.entries(functions)) {
    if (typeof given === 'function') scalars.set(name.toLowerCase(), given)
    else if (isAggregate(given)) aggregates.set(name.toLowerCase(), given)
    else {
      const forms = 'a function, or an aggregate with create(), add(state, value) and result(state)'
      throw new CovercastError('bad_function', `"${name}" among the query functions must be ${forms}`)
    }
  }
  return { scalars, aggregates }
}

export function callUserScalar(name: string, scalar: UserScalar, args: readonly Value[]): Value {
  try {
    return userValue(scalar(...args))
  } catch (error) {
    throw new CovercastError('function_failed', `${name}() failed: ${messageOf(error)}`, { cause: error })
  }
}

/** What a user's function returned, as the plain data that results and saved state are made of. */
function userValue(result: unknown): Value {
  if (typeof result === 'number') return Number.isFinite(result) ? result : null
  if (typeof result === 'string' || typeof result === 'boolean' || typeof result === 'bigint') return result
  if (typeof result !== 'object' || result === null) return null
  if (result instanceof Promise) {
    result.catch(() => {})
    throw new CovercastError('function_failed', 'it returned a promise, and query functions must be synchronous')
  }
  return parseJson(stringifyJson(result))
}

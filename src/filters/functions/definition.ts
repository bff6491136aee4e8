import { CovercastError } from '../../protocol/errors.js'
import type { Type } from '../compiled.js'
import type { Value } from '../values.js'

/** Text that is not a valid pattern, unit or zone. Written in place it is an error; read from an event it is NULL. */
export class PatternError extends CovercastError {
  constructor(reason: string) {
    super('invalid_pattern', reason)
  }
}

/** Turns text into what a function works with. For a literal that is done once, when compiling. */
export type Prepare = (text: string) => unknown

/**
 * What an argument is converted to. If that gives NULL so does the call, except for `nullable`.
 * A `zone` that is left out is the query's.
 */
export type Parameter = 'text' | 'number' | 'time' | 'array' | 'value' | 'nullable' | 'zone' | Prepare

export interface ScalarFunction {
  readonly takes: readonly Parameter[]
  /** How many arguments must be given; all, by default. */
  readonly required?: number
  /** The last parameter takes any number of arguments, and `apply` gets them all as one array. */
  readonly repeats?: boolean
  readonly gives: Type
  readonly apply: (...args: never[]) => Value
}

export type FunctionTable = Readonly<Record<string, ScalarFunction>>

export function define(
  gives: Type,
  takes: readonly Parameter[],
  apply: ScalarFunction['apply'],
  required?: number,
): ScalarFunction {
  return { gives, takes, apply, required }
}

export function defineRepeating(gives: Type, takes: Parameter, apply: ScalarFunction['apply'], required = 1) {
  return { gives, takes: [takes], apply, required, repeats: true } satisfies ScalarFunction
}

/** A parameter that is one of a few names, in any case. */
export function oneOf<Choice>(choices: Readonly<Record<string, Choice>>): Prepare {
  return (text) => {
    const name = text.toLowerCase()
    if (Object.hasOwn(choices, name)) return choices[name]
    throw new PatternError(`expected one of '${Object.keys(choices).join("', '")}'`)
  }
}

/** Text that a function would grow beyond this is NULL: nested `replace` could otherwise fill the memory. */
export const MAX_TEXT_LENGTH = 4_000_000

export function joinWithinLimit(parts: readonly string[], separator: string): string | null {
  const length = parts.reduce((sum, part) => sum + part.length + separator.length, -separator.length)
  return length > MAX_TEXT_LENGTH ? null : parts.join(separator)
}

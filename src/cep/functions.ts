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

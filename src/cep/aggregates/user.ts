import { CovercastError, messageOf } from '../../protocol/errors.js'
import { callUserScalar, type UserAggregate } from '../functions.js'
import type { Aggregate, Fold } from './aggregate.js'
import { refolding } from './collecting.js'

const copy = (state: unknown): unknown => (typeof state === 'object' ? structuredClone(state) : state)

/** A user's aggregate, whose input is the list of a call's arguments. */
export function fromUser(name: string, user: UserAggregate): Aggregate {
  const stateFrom = (step: string, call: () => unknown) => {
    let state: unknown
    try {
      state = call()
    } catch (cause) {
      throw new CovercastError('function_failed', `${name}.${step}() failed: ${messageOf(cause)}`, { cause })
    }
    if (state === undefined) throw new CovercastError('function_failed', `${name}.${step}() must return the state`)
    return state
  }
  const fold: Fold<unknown, unknown[]> = {
    create: () => stateFrom('create', () => user.create()),
    add: (state, args) => stateFrom('add', () => user.add(state, ...args)),
    result: (state) => callUserScalar(`${name}.result`, () => user.result(state), []),
  }
  if (!user.merge) return refolding(fold)
  return {
    ...fold,
    ordered: true,
    copy,
    // The newer state is used again, which users need not know.
    merge: (older, newer) => stateFrom('merge', () => user.merge!(older, copy(newer))),
  }
}

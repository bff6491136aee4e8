import { compileFilter } from '../../filters/filter.js'
import { type DurableSpec, durableClaim } from '../../protocol/durables.js'
import { CovercastError } from '../../protocol/errors.js'
import { checkedTypes, takesType } from '../../protocol/names.js'
import type { Askers } from '../../protocol/principal.js'
import { Access, checkOwns, forbidden, owns } from '../../security/access.js'
import { typeFault } from '../publishing/checks.js'
import type { DurableRecord } from './durable.js'
import { keyReader } from './durable-run.js'

/** The type of its dead letters, if it can have any. */
export function deadLetterOf({ name, maxTries, deadLetter }: DurableSpec): string[] {
  return maxTries === undefined && deadLetter === undefined ? [] : [deadLetter ?? `${name}.dead`]
}

export function checkSpec(spec: DurableSpec, askers: Askers): void {
  const { types, filter } = spec
  const [deadLetter] = deadLetterOf(spec)
  checkedTypes(types)
  compileFilter(filter)
  keyReader(spec)
  if (deadLetter === undefined) return
  const fault = types.some((type) => takesType(type, deadLetter))
    ? 'the subscription would get its own dead letters'
    : typeFault(deadLetter)
  if (fault) throw new CovercastError('bad_request', `Dead letters cannot be of type "${deadLetter}": ${fault}.`)
  const barred = askers.find((asker) => new Access(asker).writable(deadLetter) !== '')
  if (barred) throw forbidden(barred, `publishing "${deadLetter}", the type of the dead letters`)
}

export function checkSame(kept: DurableSpec, asked: DurableSpec): void {
  const describe = ({ shared, types, filter, key }: DurableSpec): string =>
    `${shared ? 'a group on' : 'one reader of'} ${types.toSorted().join(', ')}${filter.trim() && ` where ${filter.trim()}`}${key ? `, by ${key}` : ''}`
  if (describe(kept) === describe(asked)) return
  throw new CovercastError(
    'conflict',
    `The ${durableClaim(kept.name)} is ${describe(kept)}, not ${describe(asked)}. Use another name, or remove it first.`,
  )
}

/** A group is open to anyone who may read all that it gets. One reader's subscription is its owner's alone. */
export function mayJoin({ spec, filter, owners }: DurableRecord, askers: Askers): boolean {
  return askers.every(
    (asker) => owns([asker], owners) || (spec.shared && new Access(asker).readsAll(spec.types, filter)),
  )
}

export function checkMayJoin(record: DurableRecord, askers: Askers): void {
  if (!mayJoin(record, askers)) checkOwns(askers, record.owners, `the ${durableClaim(record.spec.name)}`)
}

import * as z from 'zod'
import { call } from '../../protocol/circuits.js'
import { type Askers, isUnrestricted } from '../../protocol/principal.js'
import { queryClaim, rejectedType } from '../../protocol/queries.js'
import type { Router } from '../../routing/router.js'
import { Access, forbidden } from '../../security/access.js'
import type { HeldTypes } from '../publishing/held-names.js'

/** Whether the askers may learn that there is a query of this name: they may read or publish its type. */
export function mayKnowOf(askers: Askers): (name: string) => boolean {
  const accesses = askers.map((asker) => new Access(asker))
  return (name) => accesses.every((access) => (access.readable(name) ?? access.writable(name)) !== undefined)
}

/** Throws unless a query of this name could be the askers'. The refusal is the same whether there is one or not. */
export function checkMayName(name: string, askers: Askers): void {
  const barred = askers.find((asker) => new Access(asker).writable(name) === undefined)
  if (barred) throw forbidden(barred, `publishing "${name}", the type of the results`)
}

/** A table compacts its type, and changes how queries join it, so only an administrator may make one of others' events. */
export async function checkTableName(name: string, owners: Askers, { directory, services }: Router): Promise<void> {
  const confined = owners.find((owner) => !isUnrestricted(owner))
  if (!confined) return
  // A log goes on offering the type of a table that it once had, so each is asked whose the events were.
  for (const entry of [...directory.routes.values()].filter((each) => each === directory.own || each.offers(name))) {
    const request = { service: 'query.shared', to: entry.name, args: { name }, askers: owners }
    const answer = await call(services.open, request, z.boolean()).catch(() => ({ value: true }))
    if (answer.value) throw forbidden(confined, `a table named "${name}", a type that others publish. Use another name`)
  }
}

/** What the readers of a query are told, to judge whether it may set their pace. An administrator's always does. */
export function ownerOfType(
  name: string,
  owners: Askers,
  types: HeldTypes,
): { grant: string; sharesType: boolean } | undefined {
  if (owners.every(isUnrestricted)) return undefined
  const grant = owners.at(-1)!.id
  return { grant, sharesType: types.isUsedBeside(grant, name) }
}

export const resultTypesOf = (name: string): string[] => [name, rejectedType(name)]

export const conflictReason = (name: string, holder: string): string =>
  `the broker "${holder}" has an earlier ${queryClaim(name)}; remove one of the two, at its own broker`

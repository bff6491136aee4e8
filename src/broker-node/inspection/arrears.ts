import * as z from 'zod'
import { answering, call } from '../../protocol/circuits.js'
import { within } from '../../protocol/clock.js'
import { ANY_TYPE, isReservedType } from '../../protocol/names.js'
import { type Place, placeSchema } from '../../protocol/position.js'
import type { Router } from '../../routing/router.js'
import type { Tap } from '../../routing/tap.js'

const ANSWER_WAIT_MS = 1000

/** A reader's place in a log, which may be short of where this broker has got to. */
export interface Arrear {
  readonly tap: Tap
  readonly place: Place | undefined
}

/** Matching or not: that is known only once they are read. */
export function eventsIn({ tap, place }: Arrear): number {
  return place && tap.place ? Math.max(0, tap.place.position - place.position) : 0
}

/** Offers to say how long ago the first event past a place was stored. Only the log's own broker has the clock for that. */
export function offerAges({ services, log }: Router): void {
  services.offer(
    'log.age',
    answering(placeSchema, async (place) => {
      const { block, reading } = await log.read(place, [ANY_TYPE, ...[...log.types].filter(isReservedType)], 1)
      return { value: block.count > 0 ? reading!.stamp - block.stamps[0]! : 0 }
    }),
  )
}

/** The age of the oldest event that one of these readers has yet to pass, in the logs that answer. */
export async function oldestAgeMs({ services, clock }: Router, arrears: Iterable<Arrear>): Promise<number> {
  const furthest = new Map<Tap, Arrear>()
  for (const arrear of arrears) {
    const known = furthest.get(arrear.tap)
    if (eventsIn(arrear) > (known ? eventsIn(known) : 0)) furthest.set(arrear.tap, arrear)
  }
  const ages = [...furthest.values()].map(async ({ tap, place }) => {
    const answer = call(services.open, { service: 'log.age', to: tap.name, args: place }, z.number()).catch(() => {})
    return (await within(clock, ANSWER_WAIT_MS, answer))?.value ?? 0
  })
  return Math.max(0, ...(await Promise.all(ages)))
}

import * as z from 'zod'
import type { Askers } from '../../../protocol/principal.js'
import { drainRequestSchema } from '../../../protocol/queries.js'
import { fittedQueries } from '../listing.js'
import type { Evacuation } from './evacuation.js'
import { addressSchema, fitnessSchema, freezeSchema, giveSchema, orderSchema, takeSchema } from './orders.js'
import { kinshipSchema } from './orphans.js'
import { brokersWithParts } from './part-finder.js'
import type { Placements } from './placements.js'
import { queriesOfWorkers, summaryOf } from './report.js'
import { StateTransfer } from './state-transfer.js'
import { offerSchema } from './succession.js'

export type Offer = <Args>(
  name: string,
  schema: z.ZodType<Args>,
  answer: (args: Args, askers: Askers) => unknown,
) => void

/** What keepers ask of the brokers that run their parts, and of each other. */
export function offerPlacementServices(placements: Placements, evacuation: Evacuation, offer: Offer): void {
  const { host, parts, succession } = placements
  const transfer = new StateTransfer(host, parts)
  const hosted = () => [...host.queries.values()].map(({ info }) => info)
  offer('part.check', fitnessSchema, (fitness) => void parts.check(fitness))
  offer('part.put', orderSchema, (order) => parts.put(order))
  offer('part.hold', orderSchema, (order) => parts.hold(order))
  offer('part.freeze', freezeSchema, (request) => parts.freeze(request))
  offer('part.take', takeSchema, (request) => transfer.take(request))
  offer('part.give', giveSchema, (request) => transfer.give(request))
  offer('part.drop', addressSchema, (address) => parts.drop(address))
  offer('part.list', z.unknown(), () => fittedQueries(hosted().filter(({ partOf }) => partOf !== undefined)))
  offer('placement.offer', offerSchema, (request, askers) => succession.offered(request, askers))
  offer('placement.accept', addressSchema, (address, askers) => succession.accept(address, askers))
  offer('placement.expects', kinshipSchema, (kinship) => placements.orphans.expects(kinship))
  offer('query.here', z.unknown(), async () => [
    ...hosted(),
    ...placements.kept.map((keeper) => summaryOf(keeper, placements)),
    ...(await queriesOfWorkers(placements)),
  ])
  offer('drain', drainRequestSchema, ({ isOn }) => evacuation.drain(isOn))
  offer('drainage', z.unknown(), () => evacuation.drainage())
  offer('query.parts', z.tuple([z.string()]), ([name]) => brokersWithParts(name, host))
}

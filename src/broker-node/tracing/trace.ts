import * as z from 'zod'
import { Block } from '../../protocol/block.js'
import { answering, call } from '../../protocol/circuits.js'
import { within } from '../../protocol/clock.js'
import { BlockEnvelope } from '../../protocol/envelope.js'
import { CovercastError, messageOf } from '../../protocol/errors.js'
import { ANY_TYPE, isReservedType, takesType } from '../../protocol/names.js'
import type { Askers, Principal } from '../../protocol/principal.js'
import { queryInfoSchema } from '../../protocol/queries.js'
import {
  type Trace,
  type TracedBroker,
  type TraceRequest,
  tracedBrokerSchema,
  traceRequestSchema,
} from '../../protocol/trace.js'
import { matchBlock } from '../../routing/matcher.js'
import type { Neighbour } from '../../routing/neighbour.js'
import type { Router } from '../../routing/router.js'
import { HOP_LIMIT } from '../../routing/switchboard.js'
import { Access, owns } from '../../security/access.js'
import { checkedAttributes, recordFault, typeFault } from '../publishing/checks.js'
import { vetoOf } from '../rights/publish-rights.js'
import { readersOf } from './readers.js'

const ANSWER_WAIT_MS = 5000

/** An event on its way: `path` runs from its origin to the broker that is asked, and `from` is the neighbour that asks. */
const stepSchema = traceRequestSchema.extend({
  position: z.number(),
  stamp: z.number(),
  path: z.array(z.string()).min(1).max(HOP_LIMIT),
  from: z.string().optional(),
})
type Step = z.infer<typeof stepSchema>

/**
 * Offers to say where an event would go. Each broker puts it to its own match index, and asks the neighbours to which it
 * would pass such events. Nothing is stored, advertised or delivered. `self` is this broker's own grant.
 */
export function offerTracing(router: Router, self: Principal | undefined): void {
  router.services.offer(
    'trace',
    answering(traceRequestSchema, async (request, askers) => ({ value: await trace(router, self, request, askers) })),
  )
  router.services.offer(
    'trace.step',
    answering(stepSchema, async (step, askers) => ({ value: await follow(router, step, askers) })),
  )
}

async function trace(
  router: Router,
  self: Principal | undefined,
  request: TraceRequest,
  askers: Askers,
): Promise<Trace> {
  const { name, log, clock, claims, directory } = router
  const step = { ...request, position: log.head + 1, stamp: log.reading().stamp, path: [name] }
  const block = blockOf(step)
  const fault = isReservedType(step.type) ? undefined : vetoOf(self ? [new Access(self)] : [], block, name)?.(0)
  if (fault !== undefined) throw refusal(fault)
  const [brokers, paused, known = [...directory.routes.values()]] = await Promise.all([
    follow(router, step, askers),
    within(clock, ANSWER_WAIT_MS, pausedReaders(router, step.type, askers)),
    within(clock, ANSWER_WAIT_MS, claims.survey()),
  ])
  const unreachable = known.flatMap((broker) => (broker.reachable ? [] : broker.name)).sort()
  return { brokers, paused: paused ?? [], unreachable }
}

const refusal = (fault: string): Error => new CovercastError('refused', `The event would be refused: ${fault}`)

function blockOf({ type, record, position, stamp }: Step): Block {
  const block = Block.of([type], [record])
  const attributes = checkedAttributes(block, 0)
  const fault =
    (type.startsWith('$sys.') ? undefined : typeFault(type)) ??
    (typeof attributes === 'string' ? attributes : recordFault(block, 0))
  if (fault !== undefined) throw refusal(fault)
  block.positions[0] = position
  block.stamps[0] = stamp
  return block
}

async function pausedReaders({ services }: Router, type: string, askers: Askers): Promise<Trace['paused']> {
  const { value } = await call(services.open, { service: 'queries.list', askers }, z.array(queryInfoSchema))
  return value
    .filter(({ state, inputs }) => state === 'paused' && inputs.some((input) => takesType(input, type)))
    .map(({ name, host, reason = '' }) => ({ name, host, reason }))
}

/** This broker's part, and then that of the brokers beyond it. */
async function follow(router: Router, step: Step, askers: Askers): Promise<TracedBroker[]> {
  const { name, interest } = router
  const block = blockOf(step)
  const source = step.path[0]!
  const matched = new Map(matchBlock(interest, source, block))
  const readers = readersOf(interest, matched, new BlockEnvelope(block, source), block, askers)
  const branches = await Promise.all(
    onwardFrom(router, step).map((neighbour) => branchOf(router, neighbour, matched.has(neighbour), step, askers)),
  )
  const beyond = branches.flat()
  const reached = step.from === undefined || readers.matchCount > 0 || beyond.some((broker) => broker.reached)
  return [{ name, path: step.path, reached, ...readers }, ...beyond]
}

/** Split horizon: what comes from a peer or the hub goes on only to leaves. */
function onwardFrom(router: Router, { type, path, from }: Step): Neighbour[] {
  const neighbours = [...router.neighbours()].sort((a, b) => (a.name < b.name ? -1 : 1))
  const isFromBelow = from === undefined || router.neighbour(from)?.role === 'leaf'
  return neighbours.filter(
    (next) => next.greeted && next.takes(type) && !path.includes(next.name) && (isFromBelow || next.role === 'leaf'),
  )
}

async function branchOf(
  router: Router,
  neighbour: Neighbour,
  matches: boolean,
  step: Step,
  askers: Askers,
): Promise<TracedBroker[]> {
  const { name, wishes, warden } = neighbour
  const path = [...step.path, ...router.switchboard.pathTo(name)]
  // Filters are sent only for types that have been published, so for a new one the neighbour's own word decides.
  const lacksFilters =
    wishes.unfilled.has(step.type) || (takesType(ANY_TYPE, step.type) && wishes.unfilled.has(ANY_TYPE))
  // Where others' filters would take the event is for administrators to know.
  const seesAll = owns(askers, [])
  const untraced = (reason: string): TracedBroker[] => {
    const none = { matchCount: 0, matches: [], missCount: 0, misses: [] }
    return seesAll ? [{ name, path, reached: matches, ...none, untraced: reason }] : []
  }
  if (warden && !matches) return untraced('It is a leaf, and its filters, as narrowed to its grant, do not match.')
  try {
    const request = { service: 'trace.step', args: { ...step, path, from: router.name }, askers }
    const waitMs = ANSWER_WAIT_MS / Math.sqrt(step.path.length)
    const answer = await within(
      router.clock,
      waitMs,
      call(neighbour.circuits.open, request, z.array(tracedBrokerSchema)),
    )
    if (!answer) return untraced('It did not answer in time.')
    const brokers = answer.value.filter((broker) => seesAll || broker.matchCount + broker.missCount > 0)
    if (matches)
      return brokers.map((broker) =>
        broker.name === name ? { ...broker, reached: broker.reached || seesAll } : broker,
      )
    return lacksFilters ? brokers : brokers.map((broker) => ({ ...broker, reached: false }))
  } catch (error) {
    return untraced(messageOf(error))
  }
}

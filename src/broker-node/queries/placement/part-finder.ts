import * as z from 'zod'
import { call } from '../../../protocol/circuits.js'
import { within } from '../../../protocol/clock.js'
import { nameSchema } from '../../../protocol/names.js'
import { partClaim } from '../../../protocol/queries.js'
import type { Router } from '../../../routing/router.js'
import type { QueryHost } from '../host.js'

const ANSWER_WAIT_MS = 2000
/** Above the most that a move between the largest splits involves. */
const PARTS_LIMIT = 1000

/** Copies at the sources are left out: none has another's keys. */
export async function brokersWithParts(name: string, { queries, context }: QueryHost): Promise<string[]> {
  if (queries.get(name)?.definition.part?.isLocal) return []
  return (await context.router.claims.survey(partClaim(name))).slice(0, PARTS_LIMIT).map((broker) => broker.name)
}

/**
 * Keys may have moved, while a reader of the results was away, to a broker that it has yet to hear of. So each log
 * that comes into reach is asked where the parts are, and the reader's time stands still until it has answered.
 */
export class PartFinder {
  private readonly inReach = new Set<string>()
  private unanswered = 0

  constructor(
    private readonly results: string,
    private readonly router: Router,
    /** Called after each question, with the answer. */
    private readonly found: (brokers: string[]) => void,
  ) {}

  get isAsking(): boolean {
    return this.unanswered > 0
  }

  /** `name` is a broker that offers the results. */
  routeChanged(name: string): void {
    if (!this.router.directory.routes.get(name)?.reachable) this.inReach.delete(name)
    else if (!this.inReach.has(name) && name !== this.router.name) void this.ask(name)
  }

  private async ask(to: string): Promise<void> {
    const { services, clock } = this.router
    this.inReach.add(to)
    this.unanswered++
    const request = { service: 'query.parts', to, args: [this.results] }
    const asking = call(services.open, request, z.array(nameSchema).max(PARTS_LIMIT))
    const answer = await within(clock, ANSWER_WAIT_MS, asking).catch(() => undefined)
    this.unanswered--
    this.found(answer?.value ?? [])
  }
}

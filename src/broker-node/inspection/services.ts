import * as z from 'zod'
import { type Functions, userFunctions } from '../../cep/functions.js'
import { answering } from '../../protocol/circuits.js'
import { forestRequestSchema, recentRequestSchema, trialRequestSchema } from '../../protocol/inspection.js'
import type { Askers } from '../../protocol/principal.js'
import type { Status } from '../../protocol/status.js'
import type { Router } from '../../routing/router.js'
import type { QueryHost } from '../queries/host.js'
import { alertsEverywhere, alertsHere } from './alerts.js'
import { demandsOf, forestPage } from './forest.js'
import { pageRequestSchema, readPage, recentEvents } from './history.js'
import { knownTypes, reportOf, surveyOverlay } from './overlay.js'
import { Trials } from './trial.js'

interface Inspected {
  readonly router: Router
  readonly sessions: ReadonlySet<unknown>
  status(): Status
}

/** Offers what the console shows. None of these changes anything, or costs anything until it is asked. */
export function offerInspection(node: Inspected, host: QueryHost, functions: Functions | undefined): void {
  const { router } = node
  const trials = new Trials(router, userFunctions(functions))
  const offer = <Args>(name: string, schema: z.ZodType<Args>, answer: (args: Args, askers: Askers) => unknown) =>
    router.services.offer(
      name,
      answering(schema, async (args, askers) => ({ value: await answer(args, askers) })),
    )
  offer('overlay', z.unknown(), () => surveyOverlay(router))
  offer('overlay.here', z.unknown(), () =>
    reportOf(node.status(), {
      atMs: router.clock.monotonic(),
      clients: node.sessions.size,
      queries: host.queries.size,
    }),
  )
  offer('types', z.unknown(), (_, askers) => knownTypes(router, askers))
  offer('demands', z.unknown(), () => demandsOf(router))
  offer('forest', forestRequestSchema, (request) => forestPage(router, request))
  offer('recent', recentRequestSchema, (request) => recentEvents(router, request))
  offer('queries.trial', trialRequestSchema, (request, askers) => trials.answer(request, askers))
  offer('queries.alerts', z.unknown(), (_, askers) => alertsEverywhere(router, askers))
  offer('query.alerts', z.unknown(), (_, askers) => alertsHere(host, router.clock, askers))
  router.services.offer(
    'history',
    answering(pageRequestSchema, (request) => readPage(router, request)),
  )
}

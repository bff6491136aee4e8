import { claimedPart, claimedQuery } from '../../protocol/queries.js'
import type { ClaimChanges } from '../../routing/claim-list.js'
import type { Entry } from '../../routing/directory.js'
import type { Router } from '../../routing/router.js'

interface Seen {
  readonly route: Entry
  readonly via: Entry['via']
  readonly reachable: boolean
  readonly typeCount: number
  readonly claimChanges: ClaimChanges
  readonly claimChangeCount: number
}

/** Finds whom a change of route concerns. Each new query brings a claim and a type, so telling all of each would take quadratic time. */
export class RouteNews {
  private readonly seen = new Map<string, Seen>()

  constructor(private readonly router: Router) {}

  /** The names of the queries that must hear of the latest change to a broker's route. Undefined stands for all. */
  concerned(broker: string): Set<string> | undefined {
    const types = this.changedTypes(broker)
    if (!types) return undefined
    const names = new Set<string>()
    for (const type of types) {
      const { subscribers = [], localSubscribers = [] } = this.router.interest.demands.get(type) ?? {}
      for (const { maker } of [...subscribers, ...localSubscribers]) if (maker.kind === 'query') names.add(maker.name!)
    }
    return names
  }

  /** The types that are newly offered, or whose queries have come or gone, if that is all that has changed. */
  private changedTypes(broker: string): Set<string> | undefined {
    const before = this.seen.get(broker)
    const route = this.router.directory.routes.get(broker)
    this.seen.delete(broker)
    if (!route) return undefined
    const { via, reachable, types } = route
    const { changes } = route.claims
    const counts = { typeCount: types.length, claimChangeCount: changes.length }
    this.seen.set(broker, { route, via, reachable, claimChanges: changes, ...counts })
    if (before?.route !== route || before.via !== via || before.reachable !== reachable) return undefined
    const claims = changes.slice(before.claimChangeCount)
    const isOtherNews = claims.length === 0 && before.typeCount === types.length && broker !== this.router.name
    if (before.claimChanges !== changes || isOtherNews) return undefined
    const claimed = claims.flatMap(([claim]) => claimedQuery(claim) ?? claimedPart(claim) ?? [])
    return new Set([...types.slice(before.typeCount), ...claimed])
  }
}

import { Block } from '../../protocol/block.js'
import { CovercastError } from '../../protocol/errors.js'
import type { Askers } from '../../protocol/principal.js'
import { Access, forbidden, narrowedFor } from '../../security/access.js'
import type { Gatekeeper } from '../admission/gatekeeper.js'
import { vetoOf } from '../rights/publish-rights.js'
import type { Compiled } from './compile.js'
import type { HostedQuery } from './hosted-query.js'
import { checkMayName } from './naming.js'

/** Results must pass the owners' rights and, on a leaf, the leaf's own, or its hub would drop them. */
function writers(owners: Askers, gatekeeper: Gatekeeper | undefined): Access[] {
  return [...owners, ...(gatekeeper ? [gatekeeper.self] : [])].map((principal) => new Access(principal))
}

/** Throws unless the owners may read some of each input, and publish the results. */
export function checkRights(
  { name, inputs, table }: Compiled,
  owners: Askers,
  gatekeeper: Gatekeeper | undefined,
): void {
  narrowedFor(owners, inputs, '')
  checkMayName(name, gatekeeper ? [...owners, gatekeeper.self] : owners)
  for (const access of writers(owners, gatekeeper)) {
    // A table is compacted, which would remove others' events of its type.
    if (table && access.writable(name) !== '')
      throw forbidden(access.principal, `publishing all of "${name}", which a table needs`)
  }
}

/** What throws at a result that may not be published. Undefined where all may be. */
export function resultCheck(
  name: string,
  owners: Askers,
  gatekeeper: Gatekeeper | undefined,
): ((record: string) => void) | undefined {
  const accesses = writers(owners, gatekeeper).filter((access) => access.writable(name) !== '')
  if (accesses.length === 0) return undefined
  return (record) => {
    const reason = vetoOf(accesses, Block.of([name], [record]), gatekeeper!.self.name)?.(0)
    if (reason !== undefined) throw new CovercastError('forbidden', reason)
  }
}

/** The running queries that must stop, with the reasons: an owner's grant has ended, or its state is past its quota. */
export function queriesToStop(queries: Iterable<HostedQuery>, gatekeeper: Gatekeeper): Map<HostedQuery, string> {
  const stopping = new Map<HostedQuery, string>()
  const bytesByGrant = new Map<string, number>()
  const running = [...queries].filter(({ definition }) => !definition.paused)
  // The smallest first, so that it is the largest that is stopped.
  for (const query of running.sort((a, b) => a.standing.stateBytes - b.standing.stateBytes)) {
    const { owners } = query.definition
    for (const [at, owner] of owners.entries()) {
      // A leaf can make up its clients, so what comes through one is not charged to a grant's other queries.
      const account = JSON.stringify(owners.slice(at).map(({ id }) => id))
      const bytes = (bytesByGrant.get(account) ?? 0) + query.standing.stateBytes
      bytesByGrant.set(account, bytes)
      const most = owner.quota.queryStateBytes
      const overQuota =
        bytes > most ? `the grant of "${owner.name}" allows at most ${most} bytes of query state` : undefined
      const reason = gatekeeper.refusalOf(owner)?.message ?? overQuota
      if (reason !== undefined) stopping.set(query, reason)
    }
  }
  return stopping
}

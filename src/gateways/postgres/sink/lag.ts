import { countAt } from '../../../broker-node/durables/lag.js'
import { parseCursor } from '../../../client/cursor-text.js'
import { takesType } from '../../../protocol/names.js'
import type { Router } from '../../../routing/router.js'

/** How many matching events follow the cursor. In a log that it does not list, those from `sinceStamp` on. */
export async function lagAfter(
  router: Router,
  { types, filter }: { types: string[]; filter: string },
  cursor: string | null,
  sinceStamp: number,
): Promise<{ lag: number; lagExact: boolean }> {
  const places = new Map(cursor === null ? [] : parseCursor(cursor).cursor)
  const offering = [...router.directory.routes.values()]
    .filter((entry) => entry.types.some((type) => types.some((wanted) => takesType(wanted, type))))
    .map(({ name }) => name)
  const counts = await Promise.all(
    [...new Set([...places.keys(), ...offering])].map((log) =>
      countAt(router, log, { start: places.get(log) ?? { stamp: sinceStamp }, types, filter }).catch(() => undefined),
    ),
  )
  return {
    lag: counts.reduce((sum, each) => sum + (each?.count ?? 0), 0),
    lagExact: counts.every((each) => each?.exact),
  }
}

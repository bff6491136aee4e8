import { queryClaim } from '../../protocol/queries.js'
import type { Directory } from '../../routing/directory.js'
import type { Compiled } from './compile.js'
import type { Bookmark, Definition } from './stored.js'

/** The inputs that have become the results of a query at that broker since their reader was applied. */
export function newQueriesAt(
  broker: string,
  { compiled, definition }: { compiled: Compiled | undefined; definition: Definition },
  { routes }: Directory,
): string[] {
  const claims = routes.get(broker)?.claims
  if (!claims?.size || !compiled) return []
  return compiled.inputs.filter((type) => !definition.queries.includes(type) && claims.has(queryClaim(type)))
}

/** Such inputs get subscriptions of their own, which go on from where the shared one had got to. */
export function withBookmarksFor(types: string[], bookmarks: Bookmark[], { routes }: Directory): Bookmark[] {
  const shared = bookmarks.filter(({ results }) => results === undefined)
  const own = types.flatMap((results) =>
    shared.filter(({ log }) => routes.get(log)?.offers(results) ?? true).map((bookmark) => ({ ...bookmark, results })),
  )
  return [...bookmarks, ...own]
}

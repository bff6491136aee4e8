import type { Journal } from '../../broker-node/admission/replicated-registry.js'
import { type Entry, entrySchema } from '../../security/registry.js'
import type { Store } from '../../storage/store.js'
import { jsonChange, scanJson } from '../../storage/stored-json.js'
import { appendLines, homeFile, readLines } from './home.js'

const PREFIX = 'broker/registry/'

/**
 * Keeps a broker's news of grants in a file beside its key. A store that standbys share gets it too, or one that took
 * over on another host would let revoked grants in.
 */
export async function openJournal(grantId: string, store: Store): Promise<Journal> {
  const path = homeFile('registries', grantId, '.jsonl')
  // A folder that cannot be written would forget revocations, so it stops the start.
  await appendLines(path, [])
  const stored: Entry[] = []
  for await (const [index, entry] of scanJson<Entry>(store, PREFIX)) stored[Number(index)] = entry
  let count = stored.length
  const known = new Set(stored.map((entry) => JSON.stringify(entry)))
  const filed = await readLines(path, entrySchema)
  async function share(entries: readonly Entry[]): Promise<void> {
    if (!store.lease || entries.length === 0) return
    await store.commit({ changes: entries.map((entry) => jsonChange(PREFIX + count++, entry)), essential: true })
  }
  await share(filed.filter((entry) => !known.has(JSON.stringify(entry))))
  return {
    entries: [...filed, ...stored.filter(Boolean)],
    append: async (entries) => void (await Promise.all([appendLines(path, entries), share(entries)])),
  }
}

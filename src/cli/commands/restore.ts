import { existsSync, readdirSync } from 'node:fs'
import { join } from 'node:path'
import { IDENTITY_KEY, type Identity } from '../../app/assembly.js'
import { WORKERS_FOLDER } from '../../broker-node/backups.js'
import { DATA_FILE } from '../../storage/database-file.js'
import { openEmbeddedStore } from '../../storage/embedded-store.js'
import { restoreLog } from '../../storage/postgres/copying.js'
import { withoutPassword } from '../../storage/postgres/url.js'
import { getJson } from '../../storage/stored-json.js'
import { say } from '../terminal.js'
import { UsageError } from '../usage-error.js'

export async function restore(folder: string, options: { store: string; replace?: boolean }): Promise<void> {
  const notData = new UsageError(`${folder} is not a broker's data folder, or a backup of one.`)
  if (!existsSync(join(folder, DATA_FILE))) throw notData
  const workers = join(folder, WORKERS_FOLDER)
  if (existsSync(workers) && readdirSync(workers).length > 0) {
    throw new UsageError(
      `${workers} has workers' state and results, which a store cannot take. Run the broker with --cores 1, so that ` +
        'they hand their queries over. Then wait until they are removed, or move that folder away and do without their results.',
    )
  }
  const source = await openEmbeddedStore(folder, '"covercast restore"')
  try {
    const identity = await getJson<Identity>(source, IDENTITY_KEY)
    if (!identity) throw notData
    await restoreLog(source, options.store, identity.name, options.replace ?? false)
    say(
      `Copied. Start "${identity.name}" with --store ${withoutPassword(options.store)}, and never again on the folder.`,
    )
  } finally {
    await source.close()
  }
}

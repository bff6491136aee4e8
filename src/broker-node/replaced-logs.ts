import { Block } from '../protocol/block.js'
import { messageOf } from '../protocol/errors.js'
import type { Place } from '../protocol/position.js'
import type { Change } from '../storage/store.js'
import { jsonChange, scanJson } from '../storage/stored-json.js'
import type { BrokerNode } from './broker-node.js'

const PREFIX = 'replaced-logs/'

/** Tells of each log that is replaced, and stores where it ended: a reader that was behind may return after a restart. */
export async function watchReplacedLogs({ router, log, store, system }: BrokerNode): Promise<void> {
  const { endsOfOldLogs } = router.taps
  for await (const [name, end] of scanJson<Place>(store, PREFIX)) endsOfOldLogs.set(name, end)
  const save = (change: Change): void => {
    log
      .append(Block.empty, [change])
      .catch((error) => system.warn(`The end of a log was not stored: ${messageOf(error)}`))
  }
  router.onReplace.add((source, end) => {
    save(jsonChange(PREFIX + source, end))
    system.publish('log', { source }, `"${source}" has come back with a new, empty log.`)
  })
  router.onForget.add((name) => {
    if (endsOfOldLogs.delete(name)) save([PREFIX + name, undefined])
  })
}

import { BTreeEx as BTree } from 'sorted-btree/extended/index.js'
import { giveWay } from '../../protocol/clock.js'
import { RETAINED_TYPE } from '../../protocol/names.js'
import { Turns } from '../../protocol/turns.js'
import type { Router } from '../../routing/router.js'
import { keyReader } from '../../storage/event-key.js'

const READ_BYTES = 512 * 1024
/** Publishing holds the topics to this. */
export const RETAINED_LIMIT_BYTES = 128 * 1024 * 1024

export const retainedCostOf = (key: string): number => 80 + key.length

const keyOf = keyReader('$subject')

/**
 * Where in this broker's log each topic's latest retained message is. Every MQTT subscription asks for some, so a fleet
 * that reconnects would otherwise read all of them once for each device. It catches up with the log only when it is asked.
 */
export class RetainedIndex {
  private readonly router: Router
  private readonly positions = new BTree<string, number>()
  private sizeBytes = 0
  private afreshAtBytes = 1.5 * RETAINED_LIMIT_BYTES
  private readTo = 0
  private readonly turns = new Turns()

  constructor(router: Router) {
    this.router = router
  }

  /** For the keys that start with the prefix, as of `head` or later. */
  async positionsOf(prefix: string, head: number): Promise<Float64Array<ArrayBuffer>> {
    return this.turns.take(async () => {
      await this.readUpTo(head)
      const positions: number[] = []
      for (const [key, position] of this.positions.entries(prefix)) {
        if (!key.startsWith(prefix)) break
        positions.push(position)
      }
      return Float64Array.from(positions).sort()
    })
  }

  /** Reading the log afresh sheds the topics that have been cleared and compacted away. */
  private async readUpTo(head: number): Promise<void> {
    const isAfresh = this.sizeBytes > this.afreshAtBytes
    if (isAfresh) {
      this.positions.clear()
      this.sizeBytes = this.readTo = 0
    }
    while (this.readTo < head) await this.readOn()
    if (isAfresh) this.afreshAtBytes = this.sizeBytes + RETAINED_LIMIT_BYTES / 2
  }

  private async readOn(): Promise<void> {
    const { log, clock } = this.router
    await giveWay(clock)
    const { block, to } = await log.read({ epoch: log.epoch, position: this.readTo }, [RETAINED_TYPE], READ_BYTES)
    for (let at = 0; at < block.count; at++) {
      const key = keyOf(block, at)!
      if (this.positions.set(key, block.positions[at]!)) this.sizeBytes += retainedCostOf(key)
    }
    this.readTo = to
  }
}

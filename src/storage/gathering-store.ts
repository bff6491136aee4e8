import type { Clock } from '../protocol/clock.js'
import { MemoryStore } from './memory-store.js'
import type { Commit } from './store.js'

/** A larger commit is a batch already. */
const SMALL_BYTES = 16 * 1024

/**
 * A store in memory, under which many publishers of one event each still share commits and deliveries. They gather
 * while a commit is in flight, and here none would ever be. So in each turn of the event loop the first small commit
 * settles at once, which keeps an idle broker quick, and the next only when every socket has been read.
 */
export class GatheringStore extends MemoryStore {
  private endOfTurn: Promise<void> | undefined

  constructor(private readonly clock: Clock) {
    super()
  }

  override commit(commit: Commit): Promise<void> {
    const applied = super.commit(commit)
    const sizeBytes = commit.batches?.reduce((sum, { bytes }) => sum + bytes.length, 0) ?? 0
    if (sizeBytes > SMALL_BYTES) return applied
    const { endOfTurn } = this
    if (endOfTurn) return applied.then(() => endOfTurn)
    this.endOfTurn = new Promise((resolve) =>
      this.clock.soon(() => {
        this.endOfTurn = undefined
        resolve()
      }),
    )
    return applied
  }
}

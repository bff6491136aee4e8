import { Block } from '../../protocol/block.js'
import type { ThinnedRequest } from '../../protocol/latest-messages.js'
import { typedKeyReader } from '../../storage/event-key.js'

const LIMIT_BYTES = 16 * 1024 * 1024
const EVENT_COST_BYTES = 150
const BLOCK_BYTES = 512 * 1024

/** Its record is a copy, since one event would otherwise hold on to a whole block. */
interface Held {
  log: string
  type: string
  position: number
  stamp: number
  record: string
}

/** What waits for a slow reader: the latest event of each key, or the latest so many. */
export class Backlog {
  /** How many of the oldest events have made way. */
  dropped = 0
  /** In order of arrival, by key or else by number. */
  private readonly held = new Map<string | number, Held>()
  private readonly keyOf: ((block: Block, at: number) => string) | undefined
  private readonly keep: number
  private sizeBytes = 0
  private next = 0

  constructor({ slow, key, keep }: ThinnedRequest) {
    this.keyOf = slow === 'latest' ? typedKeyReader(key) : undefined
    this.keep = keep
  }

  /** No key may lose its latest event, so with too many keys the rest wait in the log. */
  get hasRoom(): boolean {
    return !this.keyOf || this.sizeBytes < LIMIT_BYTES
  }

  add(log: string, block: Block, picks: readonly number[]): void {
    for (const at of picks) {
      const key = this.keyOf?.(block, at) ?? this.next++
      const record = block.payload.toString('utf8', block.starts[at], block.ends[at])
      this.remove(key)
      this.held.set(key, {
        log,
        type: block.types[at]!,
        position: block.positions[at]!,
        stamp: block.stamps[at]!,
        record,
      })
      this.sizeBytes += EVENT_COST_BYTES + record.length
    }
    while (!this.keyOf && (this.held.size > this.keep || this.sizeBytes > LIMIT_BYTES)) {
      this.remove(this.next - this.held.size)
      this.dropped++
    }
  }

  /** Empties the backlog into blocks, each of one log. */
  take(): [log: string, block: Block][] {
    const runs: Held[][] = []
    const open = new Map<string, { run: Held[]; sizeBytes: number }>()
    for (const event of this.held.values()) {
      let filling = open.get(event.log)
      const last = filling?.run.at(-1)
      // A log that has been replaced or restored starts again from a lower position.
      if (
        !filling ||
        filling.sizeBytes > BLOCK_BYTES ||
        event.position <= last!.position ||
        event.stamp < last!.stamp
      ) {
        filling = { run: [], sizeBytes: 0 }
        open.set(event.log, filling)
        runs.push(filling.run)
      }
      filling.run.push(event)
      filling.sizeBytes += event.record.length
    }
    this.held.clear()
    this.sizeBytes = 0
    return runs.map((run) => [run[0]!.log, blockOf(run)])
  }

  private remove(key: string | number): void {
    const event = this.held.get(key)
    if (!event) return
    this.held.delete(key)
    this.sizeBytes -= EVENT_COST_BYTES + event.record.length
  }
}

function blockOf(events: readonly Held[]): Block {
  const block = Block.of(
    events.map(({ type }) => type),
    events.map(({ record }) => record),
  )
  for (const [at, { position, stamp }] of events.entries()) {
    block.positions[at] = position
    block.stamps[at] = stamp
  }
  return block
}

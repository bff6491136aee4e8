import { compileFilter, compileValue, type EventReader } from '../../filters/filter.js'
import { type Value, valueKey } from '../../filters/values.js'
import type { Block } from '../../protocol/block.js'
import { parserFor } from '../../protocol/block-data.js'
import { deferred } from '../../protocol/deferred.js'
import type { DurableSpec } from '../../protocol/durables.js'
import { BlockEnvelope } from '../../protocol/envelope.js'
import type { Gap, Span } from '../../protocol/position.js'
import { type Maker, Subscriber } from '../../routing/recipient.js'
import type { Router } from '../../routing/router.js'
import type { DurableRecord } from './durable.js'
import { Group } from './group.js'
import { type Entry, Ledger, type SavedLedger } from './ledger.js'

export function keyReader({ key }: DurableSpec): EventReader<Value> | undefined {
  return key === undefined ? undefined : compileValue(compileFilter(key).expression)
}

/** A durable subscription's reading of the logs, from one saved state on. With no member it reads nothing. */
export class DurableRun extends Subscriber {
  readonly maker: Maker
  readonly ledger: Ledger
  readonly group: Group
  readonly live = deferred()
  private readonly readKey: EventReader<Value> | undefined
  private readonly onGap: (gap: Gap) => void

  constructor({ spec, filter, owners }: DurableRecord, saved: SavedLedger, router: Router, onGap: (gap: Gap) => void) {
    super({ ...spec, filter })
    this.maker = { kind: 'durable', name: spec.name, owners }
    this.ledger = new Ledger(saved)
    this.group = new Group(spec, this.ledger, router.clock)
    this.group.add([...this.ledger.entries.values()])
    this.readKey = keyReader(spec)
    this.onGap = onGap
  }

  hasRoom(): boolean {
    return this.group.members.length > 0 && this.ledger.hasRoom
  }

  deliver(log: string, span: Span, block: Block, picks: number[]): void {
    const entries = this.ledger.read(log, span, block, picks)
    for (const gap of span.gaps ?? []) this.onGap(gap)
    if (this.readKey)
      this.setKeys(
        entries.filter(({ gap }) => !gap),
        this.readKey,
      )
    this.group.add(entries)
  }

  override flush(): void {
    this.group.dispatch()
  }

  started(): void {
    this.live.resolve()
  }

  override retired(log: string): void {
    this.ledger.retire(log)
  }

  private setKeys(entries: Entry[], readKey: EventReader<Value>): void {
    if (entries.length === 0) return
    const { block, log } = entries[0]!
    const parse = parserFor(block)
    const envelope = new BlockEnvelope(block, log)
    for (const entry of entries) {
      envelope.at = entry.at
      entry.key = valueKey(readKey(parse(block.json(entry.at)), envelope))
    }
  }
}

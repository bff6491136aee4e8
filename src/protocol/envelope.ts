import type { Block } from './block.js'
import { RETAINED_TYPE } from './names.js'
import type { Attributes } from './record.js'

/** What filters and queries see of an event beside its data: `$type`, `$subject`, `$source`, `$id`, `$time` and `$query`. */
export interface Envelope {
  readonly type?: string
  readonly subject?: string
  readonly source?: string
  readonly id?: string
  /** Milliseconds since the epoch. */
  readonly timeMs?: number
  /** The query or table whose result it is. Only filters see this. */
  readonly query?: string
}

/** The envelope of one event of a block at a time. Attributes are parsed only if something reads them. */
export class BlockEnvelope implements Envelope {
  readonly source: string
  at = 0
  private readonly block: Block
  private parsedAt = -1
  private parsed: Attributes | undefined

  constructor(block: Block, source: string) {
    this.block = block
    this.source = source
  }

  get attributes(): Attributes | undefined {
    if (this.parsedAt !== this.at) {
      this.parsed = this.block.attributes(this.at)
      this.parsedAt = this.at
    }
    return this.parsed
  }

  get type(): string {
    const type = this.block.types[this.at]!
    return type === RETAINED_TYPE ? (this.attributes?.copyOf ?? type) : type
  }

  get subject(): string | undefined {
    return this.attributes?.subject
  }

  get id(): string {
    return this.attributes?.id ?? String(this.block.positions[this.at])
  }

  get query(): string | undefined {
    return this.attributes?.cause && this.type
  }

  get timeMs(): number {
    return this.attributes?.timeMs ?? this.block.stamps[this.at]!
  }
}

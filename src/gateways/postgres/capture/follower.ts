import type { Pgoutput } from 'pg-logical-replication'
import type { Change } from '../../../storage/store.js'
import { jsonChange } from '../../../storage/stored-json.js'
import { isSameSet } from './catalog.js'
import { applyChange, type Source } from './changes.js'
import type { Mirror } from './mirror.js'
import { RowFormat } from './row-format.js'
import { lsnOf, lsnText } from './session.js'
import type { Spellers } from './spelling.js'
import type { ChangeStream, Message } from './stream.js'

/** While only other tables change, the position is stored this often, so that the slot holds back no log. */
const IDLE_COMMIT_MS = 1000

/** How far the stream has been published. */
export interface Position {
  /** Every transaction that was committed before this. */
  lsn: string
  /** And of the transaction whose commit is here, so many changes. */
  partly?: [commitLsn: string, changes: number]
}

export interface FollowerContext {
  mirror: Mirror
  spellers: Spellers
  positionKey: string
  /** Which of the capture's tables a relation is part of, with that table's key. */
  tableOf(oid: number, name: string): Promise<{ table: number; key: readonly string[] } | undefined>
}

/** Publishes a stream's changes. A transaction of any size is stored in parts, each with the position that it reaches. */
export class Follower {
  lsn: bigint
  private partly: Position['partly']
  private readonly sources = new Map<number, Source | undefined>()
  /** The commit of the transaction that is being read, and how many of its changes have come. */
  private transaction: string | undefined
  private seen = 0
  private committedLsn: bigint
  private committedAtMs = 0

  constructor(
    private readonly context: FollowerContext,
    position: Position,
  ) {
    this.lsn = lsnOf(position.lsn)
    this.committedLsn = this.lsn
    this.partly = position.partly
  }

  /** Reads until the transactions before `end` are published, or `isDone` says so between two batches. */
  async follow(stream: ChangeStream, end: bigint | undefined, isDone: () => Promise<boolean>): Promise<void> {
    const { mirror } = this.context
    this.transaction = undefined
    mirror.checkpoint = () => this.checkpoint(stream)
    for await (const messages of stream.backlog.batches()) {
      for (const message of messages) {
        const reading = this.read(message)
        if (reading) await reading
        if (end !== undefined && this.hasReached(end)) return mirror.commit()
        if (mirror.isFull) await mirror.commit()
      }
      const isDue = this.lsn > this.committedLsn && performance.now() > this.committedAtMs + IDLE_COMMIT_MS
      // With nothing to store, it finds out whether the last commit failed.
      await (mirror.hasChanges || isDue ? mirror.commit() : mirror.flush())
      if (await isDone()) return
    }
  }

  private hasReached(end: bigint): boolean {
    return this.transaction === undefined ? this.lsn >= end : this.seen === 0 && lsnOf(this.transaction) >= end
  }

  private checkpoint(stream: ChangeStream): [Change, () => void] {
    const { lsn, partly } = this
    this.committedLsn = lsn
    this.committedAtMs = performance.now()
    const confirm = (): void => {
      stream.confirmed = lsn
    }
    return [jsonChange(this.context.positionKey, { lsn: lsnText(lsn), partly } satisfies Position), confirm]
  }

  private read(message: Message): Promise<void> | undefined {
    switch (message.tag) {
      case 'begin':
        this.transaction = message.commitLsn!
        this.seen = 0
        if (this.partly?.[0] !== this.transaction) this.partly = [this.transaction, 0]
        return
      case 'commit':
        this.transaction = undefined
        this.partly = undefined
        this.lsn = lsnOf(message.commitEndLsn!)
        return
      case 'heartbeat':
        if (this.transaction === undefined && message.lsn > this.lsn) this.lsn = message.lsn
        return
      case 'relation':
        return this.describe(message)
      case 'truncate':
        return ++this.seen > this.partly![1] ? this.truncate(message) : undefined
      case 'row': {
        const source = this.sources.get(message.oid)
        if (++this.seen <= this.partly![1]) return
        this.partly![1] = this.seen
        return source && applyChange(message, source, this.context.mirror)
      }
    }
  }

  /** It counts as done only at its end, since it may take many commits. */
  private async truncate({ relations }: Pgoutput.MessageTruncate): Promise<void> {
    const oids = new Set(relations.map(({ relationOid }) => relationOid >>> 0))
    const tables = new Set([...oids].flatMap((oid) => this.sources.get(oid)?.table ?? []))
    for (const table of tables) await this.context.mirror.sweep(table, ({ oid }) => oids.has(oid))
    this.partly![1] = this.seen
  }

  private async describe(relation: Pgoutput.MessageRelation): Promise<void> {
    // The library reads oids as signed.
    const oid = relation.relationOid >>> 0
    const columns = relation.columns.map(({ name, typeOid }) => ({ name, typeOid: typeOid >>> 0 }))
    const found = await this.context.tableOf(oid, `${relation.schema}.${relation.name}`)
    const format = found && (await RowFormat.of(columns, keyIn(relation, found.key), this.context.spellers))
    this.sources.set(oid, found && { table: found.table, format: format! })
  }
}

/** The stream describes the table as it was at the time, which may be before its key was changed or renamed. */
function keyIn(relation: Pgoutput.MessageRelation, known: readonly string[]): readonly string[] {
  const { replicaIdentity, keyColumns } = relation
  if (replicaIdentity !== 'full') return isSameSet(keyColumns, known) ? known : keyColumns
  return known.every((name) => keyColumns.includes(name)) ? known : []
}

import { isDeepStrictEqual } from 'node:util'
import { CovercastError } from '../../../protocol/errors.js'
import type { Primary } from '../../../storage/postgres/connect.js'
import { getJson, jsonChange } from '../../../storage/stored-json.js'
import type { Capture } from './capture.js'
import { describeTables, type Table } from './catalog.js'
import { Follower, type Position } from './follower.js'
import { Mirror } from './mirror.js'
import { lsnOf, lsnText, replicating } from './session.js'
import type { Slot } from './slot.js'
import { Snapshot } from './snapshot.js'
import { Spellers } from './spelling.js'
import { ChangeStream } from './stream.js'

const LOOK_MS = 2000
/** Looking at thousands of partitions is dear, so a look stands for this many times as long as it took. */
const LOOK_REST = 50

/** For each leaf whose rows the mirror has, its table and the shape that it had then. */
type Shapes = Map<number, [table: number, shape: string]>

const shapesOf = (tables: readonly Table[]): Shapes =>
  new Map(tables.flatMap(({ leaves }, table) => leaves.map(({ oid, shape }) => [oid, [table, shape]])))

/**
 * One attempt of a capture: a snapshot if it has no position, and then the stream. The stream says nothing when a
 * column or a partition comes or goes, so the catalog is watched, and what has changed shape is read again.
 */
export class CaptureRun {
  private readonly mirror: Mirror
  private readonly spellers: Spellers
  private readonly positionKey: string
  private readonly shapesKey: string
  private shapes: Shapes = new Map()
  private tables: Table[] = []
  private lookAtMs = 0

  constructor(
    private readonly capture: Capture,
    private readonly database: Primary,
    private readonly slot: Slot,
    private readonly signal: AbortSignal,
  ) {
    const { node, prefix, types, record } = capture
    this.positionKey = `${prefix}position`
    this.shapesKey = `${prefix}shapes`
    this.spellers = new Spellers(database.client)
    this.mirror = new Mirror({
      ...{ node, prefix, types, opField: record.spec.opField },
      stored: (events) => {
        capture.published += events
        if (events > 0) capture.job.working()
      },
      check: () => {
        signal.throwIfAborted()
        capture.job.checkOwners()
      },
      omitted: (table, subject, columns) =>
        capture.warn('omitted', `has left ${columns.join(', ')} out of the row ${subject} of "${types[table]}".`),
    })
  }

  async run(): Promise<never> {
    const { capture, mirror, spellers, positionKey } = this
    this.shapes = new Map(await getJson<Iterable<[number, [number, string]]>>(capture.node.store, this.shapesKey))
    await this.describe()
    const position = (await this.resumption()) ?? (await this.startAfresh())
    const follower = new Follower({ mirror, spellers, positionKey, tableOf: this.tableOf }, position)
    capture.started.resolve()
    for (;;) {
      capture.state = 'running'
      await this.follow(follower, undefined, () => this.hasChangedShape(follower))
      await this.slot.publish(this.tables)
      await this.withSnapshot(undefined, async (snapshot) => {
        await this.follow(follower, snapshot.lsn, async () => false)
        await this.reconcile(snapshot, this.shapes)
      })
    }
  }

  private async describe(): Promise<void> {
    this.tables = await describeTables(this.database.client, this.capture.record.spec.tables)
  }

  /** The stored position, unless changes that followed it are lost. */
  private async resumption(): Promise<Position | undefined> {
    const position = await getJson<Position>(this.capture.node.store, this.positionKey)
    const loss = position && (await this.lossAfter(lsnOf(position.lsn)))
    if (!loss) return position
    this.reportGap(`${loss}. It reads the tables again, and publishes how they now differ`)
    await this.mirror.flush([this.positionKey, undefined])
  }

  private async lossAfter(lsn: bigint): Promise<string | undefined> {
    const loss = await this.slot.lossAfter(lsn)
    if (loss) return loss
    const isLeftOut = (await this.slot.unpublished(this.tables)).some((oid) => this.shapes.has(oid))
    return isLeftOut ? 'a table has been taken out of its publication' : undefined
  }

  private reportGap(why: string): void {
    this.capture.node.system.meters.gaps.add('capture')
    this.capture.warn('gap', `has missed changes: ${why}.`)
  }

  private async startAfresh(): Promise<Position> {
    await this.slot.dropSlot()
    await this.slot.publish(this.tables)
    return this.withSnapshot(this.slot.name, async (snapshot) => {
      const position = { lsn: lsnText(snapshot.lsn) }
      this.capture.started.resolve()
      await this.reconcile(snapshot, undefined)
      await this.mirror.flush(jsonChange(this.positionKey, position))
      return position
    })
  }

  private withSnapshot<Result>(slot: string | undefined, work: (taken: Snapshot) => Promise<Result>): Promise<Result> {
    const { capture, database, signal } = this
    capture.state = 'snapshot'
    const names = capture.record.spec.tables
    return replicating(database.config, async (client) => work(await Snapshot.take(client, names, slot)), signal)
  }

  /** Leaves that have the `trusted` shape are not read. */
  private async reconcile(snapshot: Snapshot, trusted: Shapes | undefined): Promise<void> {
    const shapes = shapesOf(snapshot.tables)
    const isStale = (oid: number): boolean => !shapes.has(oid) || shapes.get(oid)![1] !== trusted?.get(oid)?.[1]
    const known = [...shapes, ...(trusted ?? [])]
    for (const table of snapshot.tables.keys()) {
      if (!trusted || known.some(([oid, [of]]) => of === table && isStale(oid)))
        await snapshot.reconcile(table, isStale, this.mirror, this.spellers)
    }
    await this.mirror.flush(jsonChange(this.shapesKey, [...shapes]))
    this.shapes = shapes
    this.tables = snapshot.tables
  }

  private async follow(follower: Follower, end: bigint | undefined, isDone: () => Promise<boolean>): Promise<void> {
    await this.slot.release()
    const stream = new ChangeStream(this.database.config, this.slot, follower.lsn)
    const close = (): void => stream.close()
    this.signal.addEventListener('abort', close)
    try {
      this.signal.throwIfAborted()
      await follower.follow(stream, end, isDone)
      // The next stream confirms where it starts.
      await this.mirror.commit()
      await this.mirror.flush()
    } finally {
      this.signal.removeEventListener('abort', close)
      close()
    }
  }

  private async hasChangedShape({ lsn }: Follower): Promise<boolean> {
    const { capture, slot } = this
    const startMs = performance.now()
    if (startMs < this.lookAtMs) return false
    capture.job.checkOwners()
    await this.describe()
    const loss = await this.lossAfter(lsn)
    if (loss) throw new CovercastError('gap', `${loss}.`)
    capture.lagBytes = await slot.bytesAfter(lsn)
    // The first look comes before the stream has shown that it works.
    if (this.lookAtMs > 0) capture.job.working()
    this.lookAtMs = startMs + Math.max(LOOK_MS, (performance.now() - startMs) * LOOK_REST)
    return !isDeepStrictEqual(shapesOf(this.tables), this.shapes)
  }

  /** A leaf that is new is noted before its rows are stored, so that they are deleted if it goes again at once. */
  private readonly tableOf = async (oid: number, name: string) => {
    if (!this.shapes.has(oid)) {
      await this.describe()
      const [table] = shapesOf(this.tables).get(oid) ?? []
      if (table === undefined) return void this.reportGap(`${name} came and went before it could be looked at`)
      this.shapes.set(oid, [table, ''])
      await this.mirror.commit(jsonChange(this.shapesKey, [...this.shapes]))
    }
    const [table] = this.shapes.get(oid)!
    return { table, key: this.tables[table]!.key }
  }
}

import type pg from 'pg'
import { typeFault } from '../../../broker-node/publishing/checks.js'
import type { Client } from '../../../client/client.js'
import { cursorText, parseCursor } from '../../../client/cursor-text.js'
import { type Event, GapError } from '../../../client/event.js'
import { stampOf } from '../../../client/since.js'
import type { ResumableSubscription } from '../../../client/subscription.js'
import { compileFilter } from '../../../filters/filter.js'
import { Block } from '../../../protocol/block.js'
import type { SinkSpec } from '../../../protocol/connectors.js'
import { type Deferred, deferred } from '../../../protocol/deferred.js'
import { CovercastError } from '../../../protocol/errors.js'
import { ANY_TYPE, checkedTypes } from '../../../protocol/names.js'
import { recordOf } from '../../../protocol/record.js'
import { both } from '../../../security/access.js'
import type { Primary } from '../../../storage/postgres/connect.js'
import { getJson, jsonChange } from '../../../storage/stored-json.js'
import { Backlog } from '../backlog.js'
import { Connector, type ConnectorRecord } from '../connector.js'
import { lagAfter } from './lag.js'
import { refuseLoop } from './loop.js'
import { compileColumns, Mapping, type TableShape } from './mapping.js'
import { rowOf, type SinkRow } from './rows.js'
import { positionsBeside, Target } from './target.js'
import { type Standing, standingOf } from './type-standing.js'
import { Writer } from './writer.js'

/** How often the table is looked at for others' changes, and an idle position is stored. */
const LOOK_MS = 5000

/** With what was worked out as it was added. */
interface SinkRecord extends ConnectorRecord<SinkSpec> {
  sinceStamp: number
  key: string[]
  /** Its type may yet turn out to be a table: it is a query's that is out of reach, or has not been heard of. */
  isUnsure: boolean
}

/** Writes the events that match to a table. Its position is in the same database, and moves with the rows. */
export class Sink extends Connector<SinkSpec> {
  declare readonly record: SinkRecord
  private readonly counts = { written: 0, refused: 0 }
  /** As it is in the database. Null if nothing has been written, and undefined until that is known. */
  private cursor: string | null | undefined

  get types(): string[] {
    return [this.deadLetter]
  }

  get leftovers(): string {
    return `The row ${this.record.id} of ${positionsBeside(this.record.spec.table)}`
  }

  async settle(): Promise<void> {
    const { types, filter, columns, since, key } = this.record.spec
    compileFilter(filter)
    compileColumns(columns)
    const isRead = checkedTypes(types).includes(this.deadLetter)
    const fault = isRead ? 'the sink would get its own dead letters' : typeFault(this.deadLetter)
    if (fault) throw new CovercastError('bad_request', `Dead letters cannot be of type "${this.deadLetter}": ${fault}.`)
    const now = this.node.log.now()
    this.record.key = key ?? []
    this.record.sinceStamp = since === undefined ? now : stampOf(since, now)
    await this.followTable()
  }

  /** The sink of a Covercast table takes its key, and all its rows. */
  private async followTable(): Promise<Standing> {
    const { types, since, key } = this.record.spec
    const hasDefaults = key === undefined || since === undefined
    const standing = hasDefaults ? await standingOf(types, this.node.router) : 'events'
    this.record.isUnsure = standing === 'unheard of' || standing === 'out of reach'
    if (typeof standing === 'string') return standing
    this.record.key = key ?? standing.keyColumns ?? []
    if (since === undefined) this.record.sinceStamp = 0
    return standing
  }

  /** Returns whether its type has turned out to be a table. Nothing is written until that is known. */
  private async makeSure(hasRows: boolean): Promise<boolean> {
    const standing = await this.followTable()
    const { isUnsure, spec } = this.record
    if (standing === 'out of reach' || (isUnsure && hasRows))
      throw new CovercastError(
        'unreachable',
        `It waits for the broker of "${spec.types}", to learn if that is a table.`,
      )
    if (!isUnsure) await this.save()
    return typeof standing === 'object'
  }

  async check({ client }: Primary): Promise<void> {
    await refuseLoop(client, this.node, this.record.spec)
    await this.targetOn(client).check(Object.keys(this.record.spec.columns), this.mayAddColumns)
  }

  dismantle(client: pg.Client): Promise<void> {
    return this.targetOn(client).forget()
  }

  protected async attempt({ client }: Primary, turn: number, signal: AbortSignal): Promise<void> {
    if (this.record.isUnsure) await this.makeSure(false)
    const { spec } = this.record
    const target = this.targetOn(client)
    await target.check(Object.keys(spec.columns), this.mayAddColumns)
    const { cursor, fields } = await target.claim(spec.name, turn)
    this.cursor = cursor
    const writer = this.writerFor(target, fields)
    await writer.look()
    const broker = await this.node.connectAsSelf()
    try {
      await this.copy(await this.subscribe(broker, signal), writer, client)
    } finally {
      await broker.close()
    }
  }

  protected async details(): Promise<object> {
    const { spec, key, sinceStamp } = this.record
    const { table, types, filter } = spec
    const selector = { types: checkedTypes(types), filter: this.filter }
    const lag = this.cursor !== undefined && (await lagAfter(this.node.router, selector, this.cursor, sinceStamp))
    return { table, types, filter, key, deadLetter: this.deadLetter, ...this.counts, ...lag }
  }

  private get deadLetter(): string {
    const { name, deadLetter = `${name}.dead` } = this.record.spec
    return deadLetter
  }

  /** A sink of every type leaves out its own dead letters. */
  private get filter(): string {
    const { types, filter } = this.record.spec
    if (!types.includes(ANY_TYPE)) return filter
    return both(filter, `$type <> '${this.deadLetter.replaceAll("'", "''")}'`)
  }

  private readonly mayAddColumns = ({ isOurs }: TableShape): boolean =>
    (this.record.spec.newFields ?? (isOurs ? 'add' : 'ignore')) === 'add'

  private targetOn(client: pg.Client): Target {
    return new Target(client, this.record.spec.table, this.record.id, this.record.key)
  }

  private writerFor(target: Target, fields: string[]): Writer {
    return new Writer({
      target,
      mapping: new Mapping(compileColumns(this.record.spec.columns), fields),
      key: this.record.key,
      mayAddColumns: this.mayAddColumns,
      written: (rows, cursor) => {
        this.counts.written += rows
        this.cursor = cursor
      },
      refused: ({ event }, reason) => this.giveUp(event, reason),
      ignored: (fields) =>
        this.warn('ignored', `leaves out fields that have no column: ${fields.join(', ').slice(0, 300)}.`),
    })
  }

  private subscribe(broker: Client, signal: AbortSignal): Promise<ResumableSubscription> {
    return broker.subscribe(this.record.spec.types, this.filter, {
      // It may have been stored before the type turned out to be a table, which is read from its start.
      cursor: this.cursor ? cursorText({ ...parseCursor(this.cursor), since: this.record.sinceStamp }) : undefined,
      since: new Date(this.record.sinceStamp),
      raw: true,
      signal,
      onGap: (gap) => this.warn('gap', `has missed events. ${new GapError(gap).message}`),
    })
  }

  private async copy(subscription: ResumableSubscription, writer: Writer, client: pg.Client): Promise<void> {
    const backlog = new Backlog<SinkRow>()
    const places = (cursor: string | null | undefined) => cursor?.replace(/^[^,]*/, '')
    let lookAtMs = 0
    backlog.endWith(fill(backlog, subscription))
    this.state = 'running'
    this.started.resolve()
    for await (const rows of backlog.batches()) {
      // Taken before any wait, while there is no event between the subscription and here.
      const idleAt = rows.length === 0 && subscription.cursor()
      this.job.checkOwners()
      const isLookDue = performance.now() > lookAtMs
      // The next attempt has the table's key, and reads from its start.
      if (this.record.isUnsure && (isLookDue || !idleAt) && (await this.makeSure(!idleAt))) return
      if (isLookDue) {
        await refuseLoop(client, this.node, this.record.spec)
        await writer.look()
        if (idleAt && places(idleAt) !== places(this.cursor)) await writer.moveTo(idleAt)
        lookAtMs = performance.now() + LOOK_MS
      }
      if (!idleAt) await writer.write(rows)
      this.job.working()
    }
  }

  /** The position moves past the event only afterwards, so the last one given up is remembered, lest it be twice. */
  private async giveUp({ source, position, timeMs, json, subject, id, deleted }: Event, reason: string): Promise<void> {
    const { store, log, system } = this.node
    const key = `${this.prefix}dead/${source}`
    const mark = `${position} ${timeMs}`
    if ((await getJson(store, key)) === mark) return
    const record = recordOf(json, { subject, id: id === String(position) ? undefined : id, timeMs, deleted })
    await log.append(Block.of([this.deadLetter], [record]), [jsonChange(key, mark)])
    this.counts.refused++
    system.meters.deadLetters++
    this.warn('refused', `has put event ${position} of "${source}" in "${this.deadLetter}": ${reason}.`)
  }
}

async function fill(backlog: Backlog<SinkRow>, subscription: ResumableSubscription): Promise<void> {
  let room: Deferred<void> | undefined
  backlog.flow = {
    pause() {
      room = deferred()
    },
    resume: () => room?.resolve(),
  }
  for await (const events of subscription.batches()) {
    for (const event of events) backlog.push(rowOf(event, subscription.cursor(event)), event.json.length)
    await room?.promise
  }
}

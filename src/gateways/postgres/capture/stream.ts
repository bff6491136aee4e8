import type pg from 'pg'
import { LogicalReplicationService, type Pgoutput, PgoutputPlugin } from 'pg-logical-replication'
import { CovercastError } from '../../../protocol/errors.js'
import { disconnect } from '../../../storage/postgres/connect.js'
import { Backlog } from '../backlog.js'
import { OVERSIZE, UNCHANGED, VALUE_LIMIT_BYTES, type Values } from './row-format.js'
import { lsnOf, lsnText, SESSION_SETTINGS } from './session.js'
import type { Slot } from './slot.js'

const CONFIRM_MS = 500
const ROW_TAGS = { I: 'insert', U: 'update', D: 'delete' } as const

export interface RowChange {
  tag: 'row'
  operation: (typeof ROW_TAGS)[keyof typeof ROW_TAGS]
  oid: number
  /** The row's old key, with null for its other columns, or under REPLICA IDENTITY FULL the whole old row. */
  old?: Values
  values?: Values
}

export type Message =
  | RowChange
  | Exclude<Pgoutput.Message, { tag: RowChange['operation'] }>
  /** Every transaction that was committed before `lsn` has been sent. */
  | { tag: 'heartbeat'; lsn: bigint }

/**
 * The changes that follow a place in the database's log. The library's own acknowledgements would confirm what is not
 * yet stored, and its flow control lets heartbeats overtake changes, so both are done here.
 */
export class ChangeStream extends PgoutputPlugin {
  readonly backlog = new Backlog<Message>()
  /** All before this is stored, and the database may let it go. */
  confirmed: bigint
  private readonly timer: NodeJS.Timeout
  private client: pg.Client | undefined
  private isClosed = false

  constructor(config: pg.ClientConfig, slot: Slot, after: bigint) {
    super({ protoVersion: 1, publicationNames: [slot.publication] })
    this.confirmed = after
    const service = new LogicalReplicationService(config, { acknowledge: { auto: false, timeoutSeconds: 0 } })
    service.on('heartbeat', (lsn) => this.backlog.push({ tag: 'heartbeat', lsn: lsnOf(lsn) }, 0))
    service.on('error', (error) => this.backlog.fail(error))
    // The library adds one, which would also confirm a transaction whose commit is the very next record.
    this.timer = setInterval(() => void service.acknowledge(lsnText(this.confirmed - 1n), true), CONFIRM_MS)
    const ended = new CovercastError('database_unavailable', 'The database has ended the replication.')
    this.backlog.endWith(service.subscribe(this, slot.name, lsnText(after)).then(() => Promise.reject(ended)))
  }

  override async start(client: pg.Client, slot: string, lsn: string): Promise<unknown> {
    this.client = client
    if (this.isClosed) this.close()
    this.backlog.flow = client.connection.stream
    await client.query(SESSION_SETTINGS)
    return super.start(client, slot, lsn)
  }

  /** Rows are read here: the library would round their times, drop a leading U+FEFF, and decode a value of any size. */
  override parse(bytes: Buffer): Pgoutput.Message {
    try {
      const operation = ROW_TAGS[String.fromCharCode(bytes[0]!) as keyof typeof ROW_TAGS]
      this.backlog.push(operation ? rowChangeIn(bytes, operation) : (super.parse(bytes) as Message), bytes.length)
    } catch (error) {
      this.backlog.fail(error)
    }
    return undefined as never
  }

  close(): void {
    this.isClosed = true
    clearInterval(this.timer)
    if (this.client) disconnect(this.client)
  }
}

/** After the tag and the oid come tuples: `K` for an old key, `O` for a whole old row, and `N` for the new one. */
function rowChangeIn(bytes: Buffer, operation: RowChange['operation']): RowChange {
  const oid = bytes.readUInt32BE(1)
  const change: RowChange = { tag: 'row', operation, oid, old: undefined, values: undefined }
  for (let at = 5; at < bytes.length; ) {
    const tuple = String.fromCharCode(bytes[at]!)
    const values: Values = []
    const count = bytes.readUInt16BE(at + 1)
    at += 3
    while (values.length < count) {
      const kind = String.fromCharCode(bytes[at++]!)
      if (kind === 't') {
        const start = at + 4
        at = start + bytes.readUInt32BE(at)
        values.push(at - start > VALUE_LIMIT_BYTES ? OVERSIZE : bytes.toString('utf8', start, at))
      } else values.push(kind === 'n' ? null : UNCHANGED)
    }
    if (tuple === 'N') change.values = values
    else change.old = values
  }
  return change
}

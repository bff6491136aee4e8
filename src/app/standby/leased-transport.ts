import type { Connection, ConnectionHandlers, MessageSocket, Transport } from '../../protocol/connection.js'
import { CovercastError } from '../../protocol/errors.js'
import type { PostgresLease } from '../../storage/postgres/lease.js'
import type { Doorway } from './doorway.js'

const lapsed = (): Error => new CovercastError('unreachable', "The broker's lease on its log has run out.")

/** The network, for as long as a lease lasts. A broker that thaws after a takeover can say nothing through it. */
export class LeasedTransport implements Transport {
  private readonly doorway: Doorway
  private readonly lease: PostgresLease
  private readonly connections = new Set<Connection>()
  private isStopped = false

  constructor(doorway: Doorway, lease: PostgresLease) {
    this.doorway = doorway
    this.lease = lease
    lease.on('ended', () => {
      doorway.shut()
      for (const connection of this.connections) connection.abort(lapsed())
    })
  }

  async listen(_address: string, accept: (connection: Connection) => void): Promise<string> {
    await this.lease.confirm()
    this.doorway.open((connection) => accept(this.leased(connection)))
    return this.doorway.address
  }

  acceptWebSocket(socket: MessageSocket): void {
    this.doorway.transport.acceptWebSocket?.(socket)
  }

  async dial(address: string): Promise<Connection> {
    await this.lease.confirm()
    const connection = this.leased(await this.doorway.transport.dial(address))
    if (this.isStopped) connection.close()
    return connection
  }

  /** The connections are left to send what they have queued. */
  async stop(): Promise<void> {
    this.isStopped = true
    this.doorway.shut()
    for (const connection of this.connections) connection.close()
    this.connections.clear()
  }

  private leased(connection: Connection): Connection {
    this.connections.add(connection)
    return new LeasedConnection(connection, this.lease, () => this.connections.delete(connection))
  }
}

class LeasedConnection implements Connection {
  readonly remoteId: string
  readonly isWebSocket: boolean | undefined
  private readonly inner: Connection
  private readonly lease: PostgresLease
  private readonly forget: () => void

  constructor(inner: Connection, lease: PostgresLease, forget: () => void) {
    this.remoteId = inner.remoteId
    this.isWebSocket = inner.isWebSocket
    this.inner = inner
    this.lease = lease
    this.forget = forget
  }

  get queuedBytes(): number {
    return this.inner.queuedBytes
  }

  get receivedBytes(): number {
    return this.inner.receivedBytes
  }

  start(handlers: ConnectionHandlers): void {
    this.inner.start({
      frame: (bytes) => handlers.frame(bytes),
      drained: () => handlers.drained(),
      closed: (error) => {
        this.forget()
        handlers.closed(error)
      },
    })
  }

  send(frame: Buffer, urgent?: boolean): void {
    if (this.lease.isCurrent) this.inner.send(frame, urgent)
    else this.inner.abort(lapsed())
  }

  pause(): void {
    this.inner.pause()
  }

  resume(): void {
    this.inner.resume()
  }

  close(): void {
    this.forget()
    this.inner.close()
  }

  abort(error: Error): void {
    this.inner.abort(error)
  }
}

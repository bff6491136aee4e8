import { createHash, randomBytes } from 'node:crypto'
import type { QoS } from 'mqtt-packet'
import { Block } from '../../protocol/block.js'
import type { Log } from '../../storage/log.js'
import type { Change, Store } from '../../storage/store.js'
import { getJson, jsonChange } from '../../storage/stored-json.js'

export const SESSION_PREFIX = 'mqtt/session/'
const HEAD = 'head'
const SUBSCRIPTION = 'sub/'

export function digest(...parts: string[]): string {
  return createHash('sha256').update(JSON.stringify(parts)).digest('base64url')
}

export function randomName(): string {
  return randomBytes(12).toString('base64url')
}

/** A client id belongs to its token, so that no other holder can take it over or read its session. */
export function secretOf(token: string, clientId: string): string {
  return digest(token, clientId)
}

interface Head {
  secret: string
  /** Whose share of the sessions it counts against. */
  grant: string | undefined
  /** Tells a session from an earlier one under the same client id. */
  id: string
  /** How long it outlasts its connection. */
  expiryMs: number
  leftAtMs?: number
}

export interface SubscriptionRecord {
  topicFilter: string
  content: string
  qos: QoS
  noLocal?: boolean
  retainAsPublished?: boolean
  id?: number
  durable?: string
  group?: string
}

/** Named parts of a session: its head, its subscriptions, and the messages in flight each way. */
export type Entries = [name: string, value: unknown][]

/** The connection that has a session now. */
export interface Holder {
  readonly sinceMs: number
  /** Resolves once it has let go of the session. */
  end(cause: Error): Promise<void>
}

/** What one client id has at this broker. Of a lasting one, each change is written to the store. */
export class Session {
  readonly key: string
  head: Head
  readonly subscriptions = new Map<string, SubscriptionRecord>()
  holder: Holder | undefined
  /** A will that waits out its delay. */
  will: { dueAtMs: number; settle(publish: boolean): Promise<void> } | undefined
  private readonly names = new Set<string>()
  private readonly storage: { log: Log; store: Store }
  private written: Promise<unknown> = Promise.resolve()

  constructor(secret: string, storage: { log: Log; store: Store }, grant?: string) {
    this.key = digest(secret)
    this.head = { secret, grant, id: randomName(), expiryMs: 0 }
    this.storage = storage
  }

  get isStored(): boolean {
    return this.names.has(HEAD)
  }

  /** Takes note of an entry that is in the store. Messages are left there until the device is back. */
  note(name: string, value: unknown): void {
    this.names.add(name)
    if (name === HEAD) this.head = value as Head
    if (name.startsWith(SUBSCRIPTION))
      this.subscriptions.set((value as SubscriptionRecord).topicFilter, value as SubscriptionRecord)
  }

  /** Stores a session that has come from another broker. */
  adopt(entries: Entries): Promise<void> {
    for (const [name, value] of entries) this.note(name, value)
    return this.write(entries)
  }

  async keep(changes: Partial<Head>): Promise<void> {
    Object.assign(this.head, changes)
    if (this.isStored || this.head.expiryMs > 0) await this.write([[HEAD, this.head]])
  }

  /** An undefined value removes the entry. Returns nothing to wait for unless the session is stored. */
  put(name: string, value: unknown): Promise<void> | undefined {
    return this.isStored && (value !== undefined || this.names.has(name)) ? this.write([[name, value]]) : undefined
  }

  putSubscription(topicFilter: string, record: SubscriptionRecord | undefined): Promise<void> | undefined {
    if (record) this.subscriptions.set(topicFilter, record)
    else this.subscriptions.delete(topicFilter)
    return this.put(SUBSCRIPTION + digest(topicFilter), record)
  }

  /** The entries whose names start with the prefix, by the rest of their names. */
  async read<Value>(prefix = ''): Promise<[string, Value][]> {
    await this.written
    const entries: [string, Value][] = []
    for (const name of [...this.names].filter((each) => each.startsWith(prefix))) {
      const value = await getJson<Value>(this.storage.store, this.keyOf(name))
      if (value !== undefined) entries.push([name.slice(prefix.length), value])
    }
    return entries
  }

  /** Leaves an empty session, under a new id. */
  async clear(): Promise<void> {
    this.subscriptions.clear()
    const { secret, grant } = this.head
    this.head = { secret, grant, id: randomName(), expiryMs: 0 }
    if (this.names.size > 0) await this.write([...this.names].map((name) => [name, undefined]))
  }

  private write(entries: Entries): Promise<void> {
    const changes = entries.map(([name, value]): Change => {
      if (value === undefined) this.names.delete(name)
      else this.names.add(name)
      return value === undefined ? [this.keyOf(name), undefined] : jsonChange(this.keyOf(name), value)
    })
    const written = this.storage.log.append(Block.empty, changes)
    this.written = written.catch(() => {})
    return written
  }

  private keyOf(name: string): string {
    return `${SESSION_PREFIX}${this.head.secret}/${name}`
  }
}

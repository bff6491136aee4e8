import type { StoreStatus } from '../protocol/status.js'

/** A key and its new value, or undefined to remove it. */
export type Change = [key: string, value: Buffer | undefined]

/**
 * The log is cut into chunks of consecutive events that share a stamp, and a batch is one chunk's events of one type.
 * So reading whole chunks gives an unbroken run of positions, however the types interleave.
 */
interface BatchKey {
  /** The log's number for the type. */
  type: number
  /** The position at which the chunk ends. */
  chunk: number
}

/** What retention needs to know of a batch, and what is reported of one that is damaged. */
export interface BatchHeader extends BatchKey {
  stamp: number
  first: number
  last: number
  count: number
  recordBytes: number
}

export interface StoredBatch extends BatchKey {
  bytes: Buffer
}

export type Batch = BatchHeader & StoredBatch

export interface Commit {
  /** Each replaces any batch of the same key. */
  batches?: readonly Batch[]
  trims?: readonly BatchKey[]
  /** Applied in order. */
  changes?: readonly Change[]
  /** The commit adds no events, so it may use the room that a nearly full disk keeps for trimming. */
  essential?: boolean
}

export interface Range {
  /** In order of chunk. */
  batches: StoredBatch[]
  /** The last chunk that was looked at, or Infinity if there are no more. */
  to: number
}

/** A broker's right to a store that standbys are waiting to take over. */
export interface Lease {
  /** Replaced, not changed, and `standbys` only when it differs. */
  readonly status: StoreStatus
  /** Resolves once no other broker can have taken over, which is usually at once. Rejects if the lease has ended. */
  confirm(): Promise<void>
}

export type StoreReader = Pick<Store, 'read' | 'headers' | 'chunkBefore' | 'get' | 'scan'>

/** Where a broker keeps its log and its state. Buffers handed in or out are never changed afterwards, by either side. */
export interface Store {
  /** False if everything is gone when the process ends. */
  readonly durable: boolean
  readonly lease?: Lease
  /** All or nothing. Readers see it only once it is safe. Wait for one commit before starting the next. */
  commit(commit: Commit): Promise<void>
  /** The batches of `types` (or of all) in chunks that end past `after`: whole chunks, until `limitBytes` is reached. */
  read(after: number, types: ReadonlySet<number> | undefined, limitBytes: number): Promise<Range>
  /** Up to `limit` headers of one type, from the chunks that end past `after`. */
  headers(type: number, after: number, limit: number): Promise<BatchHeader[]>
  /** The last chunk still held that is stamped before `stamp`, or 0. */
  chunkBefore(stamp: number): Promise<number>
  /** A key is any text, of any length. */
  get(key: string): Promise<Buffer | undefined>
  /** The keys that start with `prefix`, in no promised order. Commits made meanwhile may or may not be seen. */
  scan(prefix: string): AsyncIterable<[string, Buffer]>
  /**
   * Copies the store, as of one commit, to a new or empty folder that then opens as a data folder. A store may call
   * `begun` once it has started to copy, after which others may write in the folder.
   */
  backup(folder: string, begun?: () => void): Promise<void>
  close(): Promise<void>
}

import { randomInt } from 'node:crypto'
import { existsSync, mkdirSync, statSync } from 'node:fs'
import { constants } from 'node:os'
import { join, resolve } from 'node:path'
import type { Database, RootDatabase } from 'lmdb'
import { CovercastError, messageOf } from '../protocol/errors.js'
import { backUp } from './backup.js'
import { BatchTables } from './batch-tables.js'
import { isCutShort } from './cut-short.js'
import { DATA_FILE, FOLDER_MODE, openDatabaseFile, syncFolder } from './database-file.js'
import { DiskRoom, diskFull, freeBytesIn, OPENING_BYTES } from './disk-room.js'
import { EmbeddedValues, embeddedTable } from './embedded-tables.js'
import { lockFolder } from './folder-lock.js'
import type { BatchHeader, Commit, Range, Store } from './store.js'

const FORMAT = 'covercast-store-1'

interface LmdbError extends Error {
  code?: number
  /** Rejects with the cause of a failed commit. */
  commitError?: Promise<never>
}

interface TreeStats {
  pageSize: number
  treeBranchPageCount: number
  treeLeafPageCount: number
  overflowPages: number
}

/** Opens the store in `dataDir`, or makes one. `holder` is what a second opener is told about this one. */
export async function openEmbeddedStore(dataDir: string, holder = 'another broker'): Promise<Store> {
  const folder = resolve(dataDir)
  let unlock: (() => Promise<void>) | undefined
  let root: RootDatabase<Buffer, Buffer> | undefined
  try {
    mkdirSync(folder, { recursive: true, mode: FOLDER_MODE })
    // LMDB maps its lock files as it makes them, and on a full disk that kills the process.
    const isNew = !existsSync(join(folder, `${DATA_FILE}-lock`))
    if (isNew && freeBytesIn(folder) < OPENING_BYTES) throw diskFull(folder)
    unlock = await lockFolder(folder, holder)
    root = openDatabaseFile(join(folder, DATA_FILE))
    if (await isCutShort(root, join(folder, DATA_FILE))) {
      throw new Error(`its ${DATA_FILE} has been cut short. Copy it again, restore a backup, or choose another folder`)
    }
    await syncFolder(folder)
    return new EmbeddedStore(folder, root, unlock)
  } catch (cause) {
    await root?.close()
    await unlock?.()
    if (cause instanceof CovercastError) throw cause
    throw new CovercastError('store_failed', `Cannot open the data folder ${folder}: ${messageOf(cause)}`, { cause })
  }
}

class EmbeddedStore implements Store {
  readonly durable = true
  private readonly folder: string
  private readonly root: RootDatabase<Buffer, Buffer>
  private readonly unlock: () => Promise<void>
  private readonly meta: Database<string, string>
  private readonly databases: Database<Buffer, Buffer>[]
  private readonly tables: BatchTables
  private readonly values: EmbeddedValues
  /** Each commit checks that the store still holds this, in case the lock fails, as it can on a network disk. */
  private readonly boot = randomInt(1, 2 ** 48)
  private readonly backups = new Set<Promise<void>>()
  private readonly room: DiskRoom
  private justTrimmed = false
  private closing: Promise<void> | undefined

  constructor(folder: string, root: RootDatabase<Buffer, Buffer>, unlock: () => Promise<void>) {
    this.folder = folder
    this.root = root
    this.unlock = unlock
    this.meta = root.openDB<string, string>('meta', { encoding: 'string', useVersions: true })
    const format = this.meta.get('format') ?? FORMAT
    if (format !== FORMAT) {
      throw new CovercastError(
        'unknown_format',
        `The data folder ${folder} has format "${format}", and this version reads only "${FORMAT}". Run the version that wrote it, or choose another folder`,
      )
    }
    this.databases = ['batches', 'headers', 'values'].map((name) =>
      root.openDB(name, { encoding: 'binary', keyEncoding: 'binary' }),
    )
    const [batches, headers, values] = this.databases
    this.tables = new BatchTables(embeddedTable(batches!), embeddedTable(headers!))
    this.values = new EmbeddedValues(values!)
    this.room = new DiskRoom(folder, () => this.reusableBytes())
    this.meta.putSync('format', FORMAT, this.boot)
  }

  async commit(commit: Commit): Promise<void> {
    const room = commit.essential ? 'disk' : this.room.whereFor(commit)
    if (!room) throw diskFull(this.folder)
    // Pages that one commit frees can be used only from the second commit after it.
    if (room === 'file' && this.justTrimmed) await this.write(() => this.meta.put('format', FORMAT, this.boot))
    const queue = (): void => {
      this.tables.apply(commit)
      this.values.apply(commit.changes ?? [])
    }
    await this.write(queue).catch((error) => {
      if (error.code !== 'disk_full' || !commit.trims?.length || !this.room.dropBallast()) throw error
      return this.write(queue)
    })
    this.justTrimmed = Boolean(commit.trims?.length)
  }

  /** The writes that `queue` makes go to LMDB's own thread, which does all or none of them. */
  private async write(queue: () => unknown): Promise<void> {
    const held = await this.meta.ifVersion('format', this.boot, queue).catch((error) => this.explain(error))
    if (held) return
    throw new CovercastError('folder_in_use', `Another broker has taken the data folder ${this.folder}. Stop this one`)
  }

  private reusableBytes(): number {
    let bytes = statSync(join(this.folder, DATA_FILE)).size
    for (const database of this.databases) {
      const stats = database.getStats() as TreeStats
      bytes -= (stats.treeBranchPageCount + stats.treeLeafPageCount + stats.overflowPages) * stats.pageSize
    }
    return bytes
  }

  private async explain(error: LmdbError): Promise<never> {
    const cause = await (error.commitError?.catch((reason: LmdbError) => reason) ?? error)
    const { ENOSPC, EDQUOT } = constants.errno
    // A write that is cut short by a full disk is reported as a plain I/O error.
    if (cause.code !== ENOSPC && cause.code !== EDQUOT && freeBytesIn(this.folder) > 0) {
      throw new CovercastError('store_failed', `Cannot write to ${this.folder}: ${messageOf(cause)}`, { cause })
    }
    this.room.ranOut()
    throw diskFull(this.folder)
  }

  async read(after: number, types: ReadonlySet<number> | undefined, limitBytes: number): Promise<Range> {
    return this.tables.read(after, types, limitBytes)
  }

  async headers(type: number, after: number, limit: number): Promise<BatchHeader[]> {
    return this.tables.headers(type, after, limit)
  }

  async chunkBefore(stamp: number): Promise<number> {
    return this.tables.chunkBefore(stamp)
  }

  async get(key: string): Promise<Buffer | undefined> {
    return this.values.get(key)
  }

  async *scan(prefix: string): AsyncIterable<[string, Buffer]> {
    yield* this.values.scan(prefix)
  }

  backup(folder: string, begun?: () => void): Promise<void> {
    const copy = (into: string): Promise<void> => {
      const copying = this.root.backup(join(into, DATA_FILE), true)
      begun?.()
      return copying
    }
    const backup = backUp(resolve(folder), copy).finally(() => this.backups.delete(backup))
    this.backups.add(backup)
    return backup
  }

  close(): Promise<void> {
    this.closing ??= Promise.allSettled(this.backups)
      .then(() => this.root.close())
      .then(this.unlock)
    return this.closing
  }
}

import { CovercastError } from '../../src/protocol/errors.js'
import { GatheringStore } from '../../src/storage/gathering-store.js'
import { MemoryStore } from '../../src/storage/memory-store.js'
import type { Commit, Store } from '../../src/storage/store.js'
import type { Dice } from './dice.js'
import type { FakeProcess } from './fake-process.js'

/** What a machine has synced. A crash in mid-commit loses that commit, or keeps it without the broker being told. */
export class Disk {
  /** The most that a commit and a read take. */
  commitMs = 2
  readMs = 0
  /** Commits that add events are refused. */
  full = false
  /** Told as each commit begins. */
  watchStart: (() => void) | undefined
  /** Sees each commit as it becomes safe. */
  watch: ((commit: Commit) => void) | undefined
  contents = new MemoryStore()
  private readonly dice: Dice

  constructor(dice: Dice) {
    this.dice = dice
  }

  backup(): MemoryStore {
    return this.contents.copyTo(new MemoryStore())
  }

  restore(backup: MemoryStore): void {
    this.contents = backup.copyTo(new MemoryStore())
  }

  wipe(): void {
    this.contents = new MemoryStore()
  }

  /** Unless `durable`, it is a new store of the kind that `--memory` has. */
  open(process: FakeProcess, durable: boolean): Store {
    if (!durable) this.contents = new GatheringStore(process)
    const { contents } = this
    const wait = (mostMs: number): Promise<void> => process.sleep((this.dice.random() * mostMs) / 2)
    const slowly = async <Value>(read: () => Promise<Value>): Promise<Value> => {
      if (this.readMs === 0) return read()
      await wait(this.readMs)
      const value = await read()
      await wait(this.readMs)
      return value
    }
    let committing = false
    const commit = async (changes: Commit): Promise<void> => {
      if (committing) throw new Error('A commit was begun before the last one had ended')
      if (this.full && !changes.essential) throw new CovercastError('disk_full', 'The disk is full')
      committing = true
      this.watchStart?.()
      const isImmediate = !durable && this.commitMs === 0
      if (!isImmediate) await wait(this.commitMs)
      await contents.commit(changes).catch((error) => {
        committing = false
        throw error
      })
      this.watch?.(changes)
      if (!isImmediate) await wait(this.commitMs)
      committing = false
    }
    return {
      durable,
      commit,
      read: (...range) => slowly(() => contents.read(...range)),
      headers: (...range) => slowly(() => contents.headers(...range)),
      chunkBefore: (stamp) => slowly(() => contents.chunkBefore(stamp)),
      get: (key) => slowly(() => contents.get(key)),
      scan: (prefix) => contents.scan(prefix),
      backup: (folder) => contents.backup(folder),
      close: () => contents.close(),
    }
  }
}

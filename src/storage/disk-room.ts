import { randomBytes } from 'node:crypto'
import { existsSync, rmSync, statfsSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { CovercastError } from '../protocol/errors.js'
import { FILE_MODE } from './database-file.js'
import type { Commit } from './store.js'

/** Removing anything takes room too, so new events are refused while this much, or an eighth of a small disk, is left. */
const RESERVE_BYTES = 64 * 1024 * 1024
/** Another program can take the reserve, but not this: a file that is given up when there is no other room to start or trim. */
const BALLAST_BYTES = 1024 * 1024
/** What it may take to open a store. */
export const OPENING_BYTES = 256 * 1024

export function freeBytesIn(folder: string): number {
  const { bsize, bavail } = statfsSync(folder)
  return bsize * bavail
}

export function diskFull(folder: string): CovercastError {
  return new CovercastError(
    'disk_full',
    `The disk that holds ${folder} is full, so nothing was stored. Free some room or lower the retention; a running broker then resumes by itself`,
  )
}

/** Decides whether a commit of new events may be tried. */
export class DiskRoom {
  private readonly folder: string
  private readonly reusableBytes: () => number
  private readonly reserveBytes: number
  /** Free room inside the file can be too scattered to use. After a failure, this much of it is not counted on. */
  private scatteredBytes = 0
  private readonly ballast: string
  private hasBallast: boolean

  /** `reusableBytes` is the room that trimming has freed inside the file, which never shrinks. */
  constructor(folder: string, reusableBytes: () => number) {
    const { bsize, blocks } = statfsSync(folder)
    this.folder = folder
    this.reusableBytes = reusableBytes
    this.reserveBytes = Math.min(RESERVE_BYTES, (bsize * blocks) / 8)
    this.ballast = join(folder, 'reserve')
    this.hasBallast = existsSync(this.ballast)
    if (freeBytesIn(folder) < OPENING_BYTES) this.dropBallast()
  }

  whereFor({ batches = [], changes = [] }: Commit): 'disk' | 'file' | undefined {
    let bytes = 0
    for (const batch of batches) bytes += batch.bytes.length
    for (const [, value] of changes) bytes += value?.length ?? 0
    const freeBytes = freeBytesIn(this.folder)
    if (freeBytes >= this.reserveBytes + bytes) {
      this.scatteredBytes = 0
      if (!this.hasBallast && freeBytes >= this.reserveBytes + bytes + BALLAST_BYTES) this.layBallast()
      return 'disk'
    }
    const keptBytes = Math.max(this.reserveBytes - freeBytes, this.scatteredBytes)
    return this.reusableBytes() >= keptBytes + bytes ? 'file' : undefined
  }

  /** Says whether that made any room. */
  dropBallast(): boolean {
    if (!this.hasBallast) return false
    rmSync(this.ballast, { force: true })
    this.hasBallast = false
    return true
  }

  private layBallast(): void {
    this.hasBallast = true
    // Zeros would take no room on a disk that compresses.
    writeFileSync(this.ballast, randomBytes(BALLAST_BYTES), { mode: FILE_MODE })
  }

  ranOut(): void {
    this.scatteredBytes = this.reusableBytes()
  }
}

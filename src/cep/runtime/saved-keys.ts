import type { KeyedOperator } from '../operator.js'
import type { KeyedNode } from '../plan/node.js'
import { decode, encode } from './encoding.js'
import { type Feeders, NO_FEEDERS } from './feeders.js'
import { type PackedTimeline, packHappening, packTimeline, unpackHappening, unpackTimeline } from './packing.js'
import { type Happening, Timekeeper, type Timeline } from './timeline.js'
import type { Timer } from './timers.js'

/** A state below this size is written whole at each commit; a larger one keeps a journal. */
const JOURNAL_FROM_BYTES = 4096
const BYTES_PER_HAPPENING = 100
const STEPS_PER_REPLAY_SLICE = 64

/** A record to write, or with no bytes, to delete. */
export type StateChange = readonly [name: string, bytes: Buffer | undefined]

export interface LiveKey extends Timer {
  readonly text: string
  readonly timeline: Timeline
  /** The logs from which its rows have come. */
  feeders: Feeders
  lastFeeder: Feeders | undefined
  followsData: boolean
  isDirty: boolean
  /** What has happened since the last commit; undefined if the next one is to write a snapshot. */
  journal: Happening[] | undefined
  snapshotBytes: number
  journalBytes: number
  journalParts: number
  /** When it was left with nothing pending, or undefined while it is in use. */
  restingSince: number | undefined
}

type Snapshot = [text: string, timeline: PackedTimeline, feeders: string[], restingSince: number | undefined]

export function newKey(text: string, serial: number, timeline: Timeline, feeders = NO_FEEDERS): LiveKey {
  return {
    due: Infinity,
    slot: -1,
    serial,
    text,
    timeline,
    feeders,
    lastFeeder: undefined,
    followsData: false,
    isDirty: false,
    journal: undefined,
    snapshotBytes: 0,
    journalBytes: 0,
    journalParts: 0,
    restingSince: undefined,
  }
}

/**
 * Writes a stage's changed keys. A large key is a snapshot, named `serial`, and a journal of what has happened since,
 * named `serial.1` and on. The snapshot is renewed when the journal outgrows it, so a row costs the same however long its key's buffer.
 */
export class SavedKeys {
  /** The sizes of the snapshots of keys in use, and of resting ones. */
  activeBytes = 0
  restingBytes = 0
  private dirty: LiveKey[] = []
  private changes: StateChange[] = []
  private readonly operator: KeyedOperator

  constructor(
    private readonly node: KeyedNode,
    private readonly prefix: string,
  ) {
    this.operator = node.operator
  }

  /** With no `happening`, the change is one that only a snapshot can record. */
  changed(key: LiveKey, happening?: Happening): void {
    if (happening) key.journal?.push(happening)
    else key.journal = undefined
    if (key.isDirty) return
    key.isDirty = true
    this.dirty.push(key)
  }

  setResting(key: LiveKey, since: number | undefined): void {
    this.count(key, -1)
    key.restingSince = since
    this.count(key, 1)
    this.changed(key)
  }

  remove(key: LiveKey): void {
    this.count(key, -1)
    key.isDirty = false
    if (key.snapshotBytes > 0) this.changes.push([this.prefix + key.serial, undefined])
    this.dropJournal(key)
  }

  /** Encodes up to `limit` of the changed keys, and returns how many. */
  prepare(limit: number): number {
    const keys = this.dirty.splice(Math.max(0, this.dirty.length - limit))
    for (const key of keys) {
      if (!key.isDirty) continue
      key.isDirty = false
      const { journal } = key
      if (journal && key.journalBytes + journal.length * BYTES_PER_HAPPENING < key.snapshotBytes) {
        const bytes = encode(journal.map(packHappening))
        key.journalBytes += bytes.length
        this.changes.push([`${this.prefix}${key.serial}.${++key.journalParts}`, bytes])
      } else this.saveSnapshot(key)
      key.journal = key.snapshotBytes < JOURNAL_FROM_BYTES ? undefined : []
    }
    return keys.length
  }

  /** The changes since the last save, to be applied in order. */
  save(): StateChange[] {
    this.prepare(Infinity)
    return this.changes.splice(0)
  }

  /** The keys in `records`, in no order, and undefined after each small part of a journal. */
  *load(records: ReadonlyMap<string, Uint8Array>): Generator<LiveKey | undefined> {
    const ignore = () => {}
    const effort = { steps: 0 }
    const replay = new Timekeeper(this.node, ignore, ignore, effort)
    const feederSets = new Map<string, Feeders>()
    for (const [name, bytes] of records) {
      if (!name.startsWith(this.prefix) || name.includes('.')) continue
      const key = this.loadSnapshot(Number(name.slice(this.prefix.length)), bytes, feederSets)
      for (let part = records.get(`${name}.1`); part; part = records.get(`${name}.${key.journalParts + 1}`)) {
        for (const packed of decode<ReturnType<typeof packHappening>[]>(part)) {
          replay.apply(key.timeline, unpackHappening(packed))
          if (++effort.steps < STEPS_PER_REPLAY_SLICE) continue
          effort.steps = 0
          yield
        }
        key.journalBytes += part.length
        key.journalParts++
      }
      yield key
    }
  }

  private loadSnapshot(serial: number, bytes: Uint8Array, feederSets: Map<string, Feeders>): LiveKey {
    const [text, saved, feeders, restingSince] = decode<Snapshot>(bytes)
    const timeline = unpackTimeline(saved, this.operator)
    const listed = JSON.stringify(feeders)
    if (!feederSets.has(listed)) feederSets.set(listed, new Set(feeders))
    const key = newKey(text, serial, timeline, feederSets.get(listed))
    key.restingSince = restingSince
    key.snapshotBytes = bytes.length
    key.journal = bytes.length < JOURNAL_FROM_BYTES ? undefined : []
    this.count(key, 1)
    return key
  }

  private saveSnapshot(key: LiveKey): void {
    const timeline = packTimeline(key.timeline, this.operator)
    const bytes = encode([key.text, timeline, [...key.feeders], key.restingSince] satisfies Snapshot)
    this.count(key, -1)
    key.snapshotBytes = bytes.length
    this.count(key, 1)
    this.changes.push([this.prefix + key.serial, bytes])
    this.dropJournal(key)
  }

  private dropJournal(key: LiveKey): void {
    for (; key.journalParts > 0; key.journalParts--) {
      this.changes.push([`${this.prefix}${key.serial}.${key.journalParts}`, undefined])
    }
    key.journalBytes = 0
  }

  private count(key: LiveKey, sign: 1 | -1): void {
    if (key.restingSince === undefined) this.activeBytes += sign * key.snapshotBytes
    else this.restingBytes += sign * key.snapshotBytes
  }
}

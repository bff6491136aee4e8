import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { onTestFinished } from 'vitest'
import { Block } from '../../src/protocol/block.js'
import { recordOf } from '../../src/protocol/record.js'
import { openDatabaseFile } from '../../src/storage/database-file.js'
import { Log } from '../../src/storage/log.js'
import { MemoryStore } from '../../src/storage/memory-store.js'

export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'covercast-'))
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }))
  return folder
}

export async function setFormat(folder, format) {
  const root = openDatabaseFile(join(folder, 'log.mdb'))
  await root.openDB('meta', { encoding: 'string', useVersions: true }).put('format', format, 1)
  await root.close()
}

const nextTurn = () => new Promise((resolve) => setImmediate(resolve))

class ManualClock {
  wallMs = Date.UTC(2030, 0, 1)
  elapsedMs = 0
  timers = new Set<{ atMs: number; task: () => void }>()

  now = () => this.wallMs + this.elapsedMs
  monotonic = () => this.elapsedMs
  soon = (task) => void this.after(0, task)

  after(delayMs, task) {
    const timer = { atMs: this.elapsedMs + delayMs, task }
    this.timers.add(timer)
    return () => void this.timers.delete(timer)
  }

  /** Moves time on, running each timer, and whatever it starts, in turn. */
  async pass(ms = 0) {
    const endMs = this.elapsedMs + ms
    for (;;) {
      await nextTurn()
      const [timer] = [...this.timers].sort((a, b) => a.atMs - b.atMs)
      if (!timer || timer.atMs > endMs) break
      this.timers.delete(timer)
      this.elapsedMs = timer.atMs
      timer.task()
    }
    this.elapsedMs = endMs
  }
}

/** A disk whose commits can be held up, or made to fail. */
class FaultyStore extends MemoryStore {
  durable = true
  commits = 0
  fails = (_commit) => false
  gate: Promise<void> | undefined

  hold() {
    let release: () => void
    this.gate = new Promise((resolve) => {
      release = resolve
    })
    return () => release()
  }

  async commit(commit) {
    await this.gate
    if (this.fails(commit)) throw new Error('the disk is broken')
    this.commits++
    await super.commit(commit)
  }

  /** What a crash now would leave. */
  copy() {
    return this.copyTo(new FaultyStore())
  }
}

export async function openLog({ store = new FaultyStore(), clock = new ManualClock(), retention = undefined } = {}) {
  const log = await Log.open({ store, clock, name: 'site', retention, random: Math.random })
  return { log, store, clock }
}

/** Each event is [type, data, attributes?]. */
export function blockOf(...events) {
  return Block.of(
    events.map(([type]) => type),
    events.map(([, data, attributes]) => recordOf(JSON.stringify(data), attributes)),
  )
}

export function range(from, to) {
  return Array.from({ length: to - from + 1 }, (_, index) => from + index)
}

export function numbers(type, from, to) {
  return blockOf(...range(from, to).map((number) => [type, number]))
}

export function dataOf(block) {
  return block.positions.map((_, at) => JSON.parse(block.json(at)))
}

/** Reads to the head as a feed would, each stretch starting where the last ended. */
export async function readAll(log, types = ['*'], start = { stamp: 0 }, limitBytes = 1 << 20) {
  const all = { data: [], positions: [], gaps: [], reads: 0 }
  for (let from = start; ; ) {
    const { block, gaps = [], more, epoch, to } = await log.read(from, types, limitBytes)
    all.data = all.data.concat(dataOf(block))
    all.positions = all.positions.concat(block.positions)
    all.gaps.push(...gaps.filter((gap) => !all.gaps.some((seen) => seen.type === gap.type && seen.to === gap.to)))
    all.reads++
    if (!more) return all
    from = { epoch, position: to }
  }
}

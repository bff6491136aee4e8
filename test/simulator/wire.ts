import { Queue } from '../../src/protocol/queue.js'
import type { Dice } from './dice.js'
import type { Timeline } from './timeline.js'

/** The way from one machine to another, which all their connections share. */
export class Path {
  latencyMs = 1
  jitterMs = 0
  bytesPerSecond = Number.POSITIVE_INFINITY
  /** New connections are refused. */
  refusing = false
  frames = 0
  bytes = 0
  /** Sees each frame as it arrives. */
  watch: ((frame: Buffer) => void) | undefined
  private held: Set<() => void> | undefined

  /** Nothing gets through, and nobody is told. */
  stall(): void {
    this.held ??= new Set()
  }

  /** What was sent during a stall arrives now, as TCP sends it again. */
  flow(): void {
    const held = this.held ?? []
    this.held = undefined
    for (const task of held) task()
  }

  whenFlowing(task: () => void): void {
    if (this.held) this.held.add(task)
    else task()
  }
}

const PACKET_BYTES = 1400

/** One direction of one connection: what is put on it arrives in order. */
export class Wire {
  private readonly timeline: Timeline
  private readonly dice: Dice
  private readonly path: Path
  private readonly due = new Queue<() => void>()
  private busyUntilMs = 0
  private lastArrivalMs = 0

  constructor(timeline: Timeline, dice: Dice, path: Path) {
    this.timeline = timeline
    this.dice = dice
    this.path = path
  }

  /** On a slow path `arrive` is called for each part, and is given the frame with the last. */
  carryFrame(frame: Buffer, arrive: (bytes: number, whole?: Buffer) => void): void {
    const { path } = this
    const copy = Buffer.from(frame)
    const partBytes = Math.max(PACKET_BYTES, path.bytesPerSecond / 10)
    let restBytes = copy.length
    for (; restBytes > partBytes; restBytes -= partBytes) this.carry(partBytes, () => arrive(partBytes))
    this.carry(restBytes, () => {
      path.frames++
      path.bytes += copy.length
      arrive(restBytes, copy)
      path.watch?.(copy)
    })
  }

  carry(bytes: number, arrive: () => void): void {
    const { path, timeline } = this
    this.busyUntilMs = Math.max(this.busyUntilMs, timeline.nowMs) + (1000 * bytes) / path.bytesPerSecond
    const delayMs = path.latencyMs + (path.jitterMs && path.jitterMs * this.dice.random())
    this.lastArrivalMs = Math.max(this.lastArrivalMs, this.busyUntilMs + delayMs)
    timeline.at(this.lastArrivalMs, () => {
      this.due.push(arrive)
      path.whenFlowing(this.handOver)
    })
  }

  private readonly handOver = (): void => {
    while (this.due.length > 0) this.due.shift()!()
  }
}

import { z } from 'zod'
import { decodeFrame } from '../../src/protocol/frame.js'
import type { Simulation } from './simulation.js'

export interface Crossing {
  from: string
  to: string
  frame: Buffer
  /** Of the events in the frame. */
  subjects: (string | undefined)[]
}

/** Shows `see` each frame that passes between two brokers, read off the wire and not from what they say of it. */
export function watchCrossings({ network, sites }: Simulation, see: (crossing: Crossing) => void): void {
  for (const [key, path] of network.paths) {
    const [from, to] = key.split(' ') as [string, string]
    if (!sites.has(from) || !sites.has(to)) continue
    path.watch = (frame) => {
      // A heartbeat, or a farewell.
      if (frame[0] === 0) return
      const { block } = decodeFrame(frame, z.unknown())
      see({ from, to, frame, subjects: block.starts.map((_, at) => block.attributes(at)?.subject) })
    }
  }
}

/** Describes each frame as it arrives anywhere, heartbeats aside. */
export function noteFrames({ network }: Simulation, note: (line: string) => void): void {
  for (const [key, path] of network.paths) {
    path.watch = (frame) => {
      if (frame[0] === 0) return
      const { header, block } = decodeFrame(frame, z.unknown())
      note(`  ${key.replace(' ', ' -> ')} ${JSON.stringify(header)} ${block.positions}`)
    }
  }
}

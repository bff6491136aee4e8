import { quick } from './size.js'
import type { Timing } from './timing.js'

/** More is better where the target is above the floor, and less is better where it is below. */
export interface Goal {
  readonly floor: number
  readonly target: number
}

const format = new Intl.NumberFormat('en', { maximumSignificantDigits: 3 }).format
const wallPerEvent = ({ wallMs, events }: Timing) => wallMs / events
const cpuPerEvent = ({ cpuMs, events }: Timing) => cpuMs / events

export function reportTiming(timing: Timing): void {
  const micros = (ms: number) => format((ms * 1000) / timing.events)
  const rate = `${format(1000 / wallPerEvent(timing))}/s`
  const parts = Object.entries(timing.cpuMsOf ?? {}).map(([role, ms]) => `${role} ${micros(ms)}`)
  const split = parts.length > 1 ? ` (${parts.join(', ')})` : ''
  console.log(
    `    ${timing.name.padEnd(30)}${rate.padStart(13)}${micros(timing.cpuMs).padStart(8)} µs CPU each${split}`,
  )
}

/** Reports a figure against its goal. At full size, missing the floor fails the run. */
export function reportValue(what: string, value: number, unit: string, { floor, target }: Goal): void {
  const reaches = (mark: number) => (target > floor ? value >= mark : value <= mark)
  const verdict = reaches(target) ? 'target met' : reaches(floor) ? 'floor met' : 'FLOOR MISSED'
  const goal = `floor ${format(floor)}${unit}, target ${format(target)}${unit}`
  console.log(`  ${what}: ${format(value)}${unit} (${goal}): ${verdict}`)
  if (!reaches(floor) && !quick) process.exitCode = 1
}

/** Our rate as a multiple of the peer's. With no peer, because it is not installed, just our rate. */
export function reportSpeedup(what: string, ours: Timing, peer: Timing | undefined, goal: Goal): void {
  if (peer) reportRatio(what, ours, peer, goal, (per) => per(peer) / per(ours))
  else {
    console.log(`  ${what}: no peer to compare with`)
    reportTiming(ours)
  }
}

/** Our time for an event as a multiple of the baseline's. */
export function reportCost(what: string, ours: Timing, baseline: Timing, goal: Goal): void {
  reportRatio(what, ours, baseline, goal, (per) => per(ours) / per(baseline))
}

function reportRatio(
  what: string,
  ours: Timing,
  other: Timing,
  goal: Goal,
  ratio: (perEvent: (timing: Timing) => number) => number,
): void {
  reportValue(what, ratio(wallPerEvent), '×', goal)
  reportTiming(ours)
  reportTiming(other)
  console.log(`    by CPU time: ${format(ratio(cpuPerEvent))}×`)
}

export function reportSkipped(peer: string, remedy: string): undefined {
  console.log(`  Skipped ${peer}, which is not installed: ${remedy}`)
}

/** A benchmark that lost or invented events has measured nothing. */
export function checkCount(what: string, actual: number, expected: number): void {
  if (actual !== expected) throw new Error(`${what}: expected ${expected}, got ${actual}`)
}

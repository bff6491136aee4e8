import { setFlagsFromString } from 'node:v8'

/** Suits the garbage collector to a process that is all broker. */
export function tuneCollector(): void {
  // V8 counts passing buffers toward a small heap's limit, and would collect all of it every few megabytes of traffic.
  setFlagsFromString('--heap-growing-percent=300')
  // Little survives a scavenge here, so sharing one among threads costs more than it saves.
  setFlagsFromString('--no-parallel-scavenge')
  // A query's last few rows outlive a scavenge, so V8 would make all rows old, and they would keep their data alive.
  setFlagsFromString('--no-allocation-site-pretenuring')
}

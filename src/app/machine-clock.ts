import { readFile } from 'node:fs/promises'
import { type Clock, systemClock } from '../protocol/clock.js'

const BOOT_ID = '/proc/sys/kernel/random/boot_id'
/** A container may have a monotonic clock of its own. */
const TIME_OFFSETS = '/proc/self/timens_offsets'

/** The system's clock, with the machine's boot where that can be told: on Linux. */
export async function machineClock(): Promise<Clock> {
  const [boot, offsets] = await Promise.all(
    [BOOT_ID, TIME_OFFSETS].map((path) => readFile(path, 'utf8').catch(() => '')),
  )
  if (!boot) return systemClock
  const uptimeMs = Number(process.hrtime.bigint()) / 1e6 - systemClock.monotonic()
  return { ...systemClock, boot: { id: `${boot}${offsets}`, uptimeMs } }
}

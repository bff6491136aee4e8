import { logIdOf, type Place } from '../protocol/position.js'

/** A boot's epoch, and the log's head when it began. An epoch is `<log id>.<boot number>.<first stamp>.<random tag>`. */
export type Boot = [epoch: string, head: number]

const KEPT_BOOTS = 1000

function partsOf(epoch: string): { number: number; stamp: number } {
  const [, number = '', stamp = ''] = epoch.split('.')
  return { number: Number(number), stamp: Number.parseInt(stamp, 36) }
}

export function withBoot(boots: readonly Boot[], head: number, stamp: number, random: () => number): Boot[] {
  const tag = (): string => Math.floor(random() * 36 ** 6).toString(36)
  const previous = boots.at(-1)?.[0]
  const start = previous ? `${logIdOf(previous)}.${partsOf(previous).number + 1}` : `${tag()}${tag()}.1`
  return [...boots.slice(1 - KEPT_BOOTS), [`${start}.${stamp.toString(36)}.${tag()}`, head]]
}

/** The position from which a reader at `place` goes on, and whether it comes from a history that this log has lost. */
export function resume(boots: readonly Boot[], head: number, place: Place): { after: number; parted: boolean } {
  const oldest = boots[0]![0]
  if (logIdOf(place.epoch) !== logIdOf(oldest)) return { after: 0, parted: false }
  const endOf = (boot: number): number => boots[boot + 1]?.[1] ?? head
  const known = boots.findLastIndex(([epoch]) => epoch === place.epoch)
  const theirs = partsOf(place.epoch)
  if (known >= 0 || theirs.number < partsOf(oldest).number) {
    return { after: Math.min(place.position, endOf(known)), parted: place.position > endOf(known) }
  }
  // That boot came after a backup was taken. Ours that are earlier in number and in time were in the backup; this one
  // cannot have been.
  const shared = boots.slice(0, -1).findLastIndex(([epoch]) => {
    const ours = partsOf(epoch)
    return ours.number < theirs.number && ours.stamp <= theirs.stamp
  })
  return { after: Math.min(place.position, endOf(shared)), parted: true }
}

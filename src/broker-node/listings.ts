import { RELAYED_LIMIT_BYTES } from '../protocol/circuits.js'
import { Shares } from '../protocol/shares.js'

const LISTING_LIMIT_BYTES = RELAYED_LIMIT_BYTES - 64 * 1024

/** The reason that goes with an entry which is given in brief. */
export const TOO_LONG_TO_LIST = 'it is too long to list beside the others'

const bytesOf = (entry: unknown): number => Buffer.byteLength(JSON.stringify(entry)) + 1

/** Fits a listing into one answer. If it is too long, the holders that take most of it get their longest entries in brief. */
export function fitted<Entry>(
  entries: readonly Entry[],
  holderOf: (entry: Entry) => string | undefined,
  briefOf: (entry: Entry) => Entry,
): Entry[] {
  const listed = [...entries]
  const sizes = listed.map(bytesOf)
  let totalBytes = sizes.reduce((sum, bytes) => sum + bytes, 0)
  if (totalBytes <= LISTING_LIMIT_BYTES) return listed
  const savings = listed
    .map((entry, at) => ({ at, holder: holderOf(entry), bytes: sizes[at]! - bytesOf(briefOf(entry)) }))
    .filter(({ bytes }) => bytes > 0)
    .sort((a, b) => b.bytes - a.bytes)
  for (const { bytes } of savings) totalBytes -= bytes
  const shares = new Shares(LISTING_LIMIT_BYTES - totalBytes, 'a listing')
  for (const { holder, bytes } of savings) shares.count(holder, bytes)
  for (const { at, holder, bytes } of shares.surplus(savings, ({ holder }) => holder)) {
    listed[at] = briefOf(listed[at]!)
    shares.count(holder, -bytes)
  }
  return listed
}

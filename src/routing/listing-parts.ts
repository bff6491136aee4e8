import type { EntryUpdate, Message, MessageOf } from '../protocol/link-messages.js'

/** Well within a frame, with every character escaped. */
const PART_WEIGHT = 2_000_000
const NAMES_PER_PIECE = 1000
export const ENTRY_WEIGHT = 1000

export const nameWeightOf = (name: string): number => 100 + name.length

/** About the bytes that the entry takes in memory. */
export function weightOf({ types, claims = [] }: EntryUpdate): number {
  const names = [...types, ...claims.map(([claim]) => claim)]
  return names.reduce((weight, name) => weight + nameWeightOf(name), ENTRY_WEIGHT)
}

/** The messages that carry a listing of any length. It takes effect as a whole, with the last of them. */
export function partsOf(listing: MessageOf<'greeting' | 'directory'>): Message[] {
  const parts: Message[] = []
  let entries: EntryUpdate[] = []
  let weight = 0
  for (const piece of listing.entries.flatMap(piecesOf)) {
    if (weight >= PART_WEIGHT) {
      parts.push({ kind: 'entries', entries })
      entries = []
      weight = 0
    }
    entries.push(piece)
    weight += weightOf(piece)
  }
  return [...parts, { ...listing, entries }]
}

/** Each piece adds to those before it. */
function piecesOf(entry: EntryUpdate): EntryUpdate[] {
  const { types, claims = [] } = entry
  const count = Math.ceil(Math.max(1, types.length, claims.length) / NAMES_PER_PIECE)
  return Array.from({ length: count }, (_, at) => ({
    ...entry,
    fresh: at === 0 ? entry.fresh : undefined,
    types: types.slice(at * NAMES_PER_PIECE, (at + 1) * NAMES_PER_PIECE),
    claims: claims.slice(at * NAMES_PER_PIECE, (at + 1) * NAMES_PER_PIECE),
  }))
}

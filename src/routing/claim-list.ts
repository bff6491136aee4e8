import type { EntryUpdate } from '../protocol/link-messages.js'

export type ClaimChanges = NonNullable<EntryUpdate['claims']>

const SPARE_CHANGES = 1000

/** One broker's claims, each with the time when it was made. Change it only through `apply`. */
export class ClaimList extends Map<string, number> {
  /** How the list came about, so that a neighbour can be told just what is new. It starts anew when it grows stale. */
  changes: ClaimChanges = []

  /** A time of null releases the claim. */
  apply(claim: string, madeAt: number | null): void {
    if (madeAt === null) this.delete(claim)
    else this.set(claim, madeAt)
    if (this.changes.push([claim, madeAt]) > 3 * this.size + SPARE_CHANGES) this.changes = [...this]
  }
}

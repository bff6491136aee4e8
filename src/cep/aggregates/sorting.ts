import type { SortKey } from '../../filters/ast.js'
import { sortOrder, type Value } from '../../filters/values.js'

/** Compares the values of `keys` for two rows. NULL comes last in both directions, so that it never tops a ranking. */
export function comparatorOf(keys: readonly SortKey[]): (a: readonly Value[], b: readonly Value[]) => number {
  return (a, b) => {
    for (let i = 0; i < keys.length; i++) {
      const order = sortOrder(a[i]!, b[i]!)
      if (order !== 0) return keys[i]!.descending && a[i] !== null && b[i] !== null ? -order : order
    }
    return 0
  }
}

import type { Row } from '../row.js'
import type { SelectItem } from '../sql/ast.js'
import type { Trace } from './lineage.js'
import type { PlanNode } from './node.js'

/** What FROM gives: rows, and the names by which expressions reach into them. */
export interface Relation {
  readonly node: PlanNode
  /** `*` lists their columns in this order. A bare name means the part that lists it, or else the first with a value for it. */
  readonly parts: readonly Part[]
  /** Its rows are changes to a table: each replaces, or with the DELETED mark removes, the row with the same `subject`. */
  readonly isTable: boolean
  /** A table's key columns, where it has them all. */
  readonly keyColumns?: readonly string[]
}

/** One side of a join, or the columns that a clause adds to its input. */
export interface Part {
  readonly alias?: string
  /** The alias is only the type's name, so `battery.level` may also mean a field of the object `battery`. */
  readonly aliasIsType?: boolean
  /** The type, where these are its events as they came. */
  readonly type?: string
  /** Unknown for raw events, which may have any fields. */
  readonly columns?: readonly string[]
  /** Columns that USING made one with those of an earlier part. A bare `*` gives them once. */
  readonly shared?: readonly string[]
  /** Finds this part in a row of the relation: null on the empty side of an outer join. Absent if it is the row itself. */
  readonly pick?: (row: Row) => Row | null
  /** Follows its values back to the events, for splitting the query by key. */
  readonly trace?: Trace
}

/** `parts`, for a relation that carries their rows inside its own: `within(left.parts, (row) => row.data.left)`. */
export function within(parts: readonly Part[], pick: (row: Row) => Row | null): Part[] {
  return parts.map((part) => {
    const inner = part.pick
    if (!inner) return { ...part, pick }
    return {
      ...part,
      pick: (row) => {
        const outer = pick(row)
        return outer && inner(outer)
      },
    }
  })
}

/** A SELECT whose grouping or OVER has been planned: what is left is to work out `items` for each row of `relation`. */
export interface Selection {
  readonly relation: Relation
  readonly items: readonly SelectItem[]
}

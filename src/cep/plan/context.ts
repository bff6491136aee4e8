import type { Path } from '../../filters/ast.js'
import type { Source } from '../../filters/source.js'
import type { UserFunctions } from '../functions.js'

/** What every part of the planner may need to know of the statement in hand. */
export interface PlanContext {
  /** For `errorAt(context.source, node.start, reason)`. */
  readonly source: Source
  readonly timeZone: string
  readonly functions: UserFunctions
  /** To be called on compiling anything that passes on whole rows, such as `array_agg(A.*)`: no field may then be skipped. */
  readsWholeRows(): void
  /** Told of each path that can only be read from the inputs' own fields. */
  readsInput(read: InputRead): void
}

/** A path has a value only if events of one of these types have the field that goes with it. */
export type InputRead = readonly { readonly type: string; readonly path: Path }[]

import { printPath } from '../filters/printer.js'
import { FieldWatch } from '../filters/unseen-fields.js'
import type { Json } from '../protocol/json.js'
import type { QueryReads } from '../protocol/queries.js'
import type { InputRead } from './plan/context.js'

/** The paths that can come from one place only, by type. */
export function certainReads(reads: readonly InputRead[]): QueryReads {
  const paths = new Map<string, Set<string>>()
  for (const [only, ...others] of reads) {
    if (!only || others.length > 0 || only.path.steps.length === 0) continue
    paths.set(only.type, (paths.get(only.type) ?? new Set<string>()).add(printPath(only.path)))
  }
  return [...paths].map(([type, each]) => [type, [...each]])
}

/** Finds the fields that a query reads and no row of its inputs has, which are most likely misspelt. */
export class FieldCheck {
  /** For each path, the places where it may be found. It is dropped once it has turned up in any. */
  private unseen: { readonly type: string; readonly watch: FieldWatch }[][]

  constructor(reads: readonly InputRead[]) {
    this.unseen = reads.map((read) => read.map(({ type, path }) => ({ type, watch: new FieldWatch(path) })))
  }

  see(type: string, rows: readonly Json[]): void {
    if (rows.length === 0) return
    const turnsUp = (watch: FieldWatch) => {
      for (const row of rows) watch.see(row)
      return watch.unseen().length === 0
    }
    this.unseen = this.unseen.filter((places) => !places.some((place) => place.type === type && turnsUp(place.watch)))
  }

  warnings(): Set<string> {
    const warnings = this.unseen.map((places) => places.map(({ watch }) => watch.unseen()[0]?.warning))
    // An empty input says nothing of its fields.
    return new Set(warnings.filter((each) => each.every(Boolean)).map(([first]) => first!))
  }
}

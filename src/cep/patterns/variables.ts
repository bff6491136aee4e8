import { didYouMean, errorAt, type Source } from '../../filters/source.js'
import type { MatchClause } from './clause.js'
import { partsOf, type VariableName } from './pattern-syntax.js'

/** The variables that a name stands for: one, a SUBSET's members, or all of them where no name is given. */
export interface VariableSet {
  readonly name: string
  readonly members: readonly number[]
}

/** Numbers the variables of a pattern, and resolves the names that its other clauses use. */
export class Variables {
  readonly names: readonly string[]
  readonly all: VariableSet
  private readonly sets = new Map<string, VariableSet>()
  private readonly source: Source

  constructor({ pattern, subsets }: MatchClause, source: Source) {
    const used = partsOf(pattern).flatMap((part) =>
      'forbidden' in part ? part.forbidden : 'name' in part ? [part] : [],
    )
    this.source = source
    this.names = [...new Set(used.map(({ name }) => name))]
    this.all = { name: '', members: this.names.map((_, variable) => variable) }
    for (const [variable, name] of this.names.entries()) this.sets.set(name, { name, members: [variable] })
    for (const { name, at, members } of subsets) {
      if (this.sets.has(name)) throw errorAt(source, at, `${name} is already a variable or subset; choose another name`)
      this.sets.set(name, { name, members: [...new Set(members.map((member) => this.numberOf(member)))] })
    }
  }

  /** The number of a variable that appears in PATTERN. */
  numberOf(variable: VariableName): number {
    const { members } = this.setOf(variable)
    if (this.names[members[0]!] === variable.name) return members[0]!
    throw errorAt(
      this.source,
      variable.at,
      `${variable.name} is a subset, and only a variable of PATTERN can stand here`,
    )
  }

  setOf({ name, at }: VariableName): VariableSet {
    const set = this.find(name)
    if (set !== undefined) return set
    throw errorAt(this.source, at, `${name} is not in PATTERN${this.suggestFor(name)}`)
  }

  /** Expressions do not record whether a name was quoted, so the exact spelling is tried first. */
  find(name: string): VariableSet | undefined {
    return this.sets.get(name) ?? this.sets.get(name.toUpperCase())
  }

  suggestFor(name: string): string {
    return didYouMean(name.toUpperCase(), [...this.sets.keys()])
  }
}

import type { Expression } from '../../filters/ast.js'
import { conjunctsOf, joinedBy } from '../plan/inputs.js'
import type { Relation } from '../plan/relation.js'
import { asFilter } from '../plan/scope.js'
import type { MatchClause } from './clause.js'
import { type Language, Navigation } from './navigation.js'
import type { Pattern } from './pattern-syntax.js'
import { RegisterBank } from './registers.js'

/**
 * A filter passed by every row that could change the matches, if there is one.
 * A row that fits no variable changes nothing only where it would always be skipped, and never be looked at.
 */
export function relevantRows(clause: MatchClause, language: Language, input: Relation): Expression | undefined {
  const { variables, rowExpressions, context } = language
  if (!skipsBetweenAllRows(clause.pattern) || rowExpressions.readsNeighbours) return undefined
  if (clause.rows === 'withUnmatched' || clause.definitions.length < variables.names.length) return undefined
  const filters = clause.definitions.map((definition) => {
    const navigation = new Navigation(language, new RegisterBank(), variables.numberOf(definition))
    const own = conjunctsOf(definition.condition).filter((conjunct) => navigation.readsOnlyItsRow(conjunct))
    const portable = own.flatMap((conjunct) => asFilter(rowExpressions.unqualified(conjunct), input, context) ?? [])
    return joinedBy('and', portable)
  })
  return filters.every((filter) => filter !== undefined) ? joinedBy('or', filters) : undefined
}

/** True if the pattern takes a row, and has `->` before each further row. */
function skipsBetweenAllRows(pattern: Pattern): boolean {
  if (pattern.kind === 'alternation') return pattern.parts.every(skipsBetweenAllRows)
  if (pattern.kind === 'exclusion') return skipsBetweenAllRows(pattern.body)
  if (pattern.kind !== 'sequence' || pattern.parts.length === 0) return pattern.kind === 'variable'
  return pattern.parts.every((part, place) =>
    place % 2 === 0 ? skipsBetweenAllRows(part) : part.kind === 'gap' || part.kind === 'absence',
  )
}

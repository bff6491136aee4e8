import type { KeyedOperator } from '../operator.js'
import type { PlanContext } from '../plan/context.js'
import type { Relation } from '../plan/relation.js'
import type { MatchClause } from './clause.js'
import { type CompiledPattern, compilePattern } from './compile.js'
import { Matcher } from './matcher.js'
import { partitioned } from './partitioning.js'
import type { Pattern } from './pattern-syntax.js'
import { relevantRows } from './relevance.js'
import { restoreMatcher, type Snapshot, saveMatcher } from './snapshot.js'

export function planMatch(clause: MatchClause, input: Relation, context: PlanContext): Relation {
  const pattern = compilePattern(clause, input, context)
  const relevant = relevantRows(clause, pattern.language, input)
  const node = partitioned('Match pattern', matching(pattern), clause, input, context, relevant)
  const delayMs = clause.withinMs < Infinity ? clause.withinMs : undefined
  return {
    node: { ...node, delayMs, isDisordered: !endsAtOnce(clause.pattern) },
    parts: [{ columns: pattern.output.columns }],
    isTable: false,
  }
}

/** False where a match must wait to see whether it grows, so that later ones may overtake it. */
function endsAtOnce(pattern: Pattern): boolean {
  if (pattern.kind === 'sequence') return pattern.parts.slice(-1).every(endsAtOnce)
  return pattern.kind === 'variable' || pattern.kind === 'absence'
}

function matching(pattern: CompiledPattern): KeyedOperator<Matcher> {
  return {
    create: (key) => new Matcher(pattern, key),
    row(matcher, row, timeMs, _input, emit) {
      matcher.rows.push(row, timeMs)
      matcher.proceed(timeMs, emit)
    },
    deadline: (matcher) => matcher.deadlineMs(),
    advance: (matcher, clockMs, emit) => matcher.proceed(clockMs, emit),
    finish(matcher, emit) {
      matcher.rows.isComplete = true
      matcher.proceed(-Infinity, emit)
    },
    isIdle: (matcher) => matcher.isIdle(),
    save: (matcher) => saveMatcher(matcher, pattern),
    restore: (saved) => restoreMatcher(saved as Snapshot, pattern),
  }
}

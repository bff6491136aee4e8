import { printExpression } from '../../filters/printer.js'
import type { KeyedOperator } from '../operator.js'
import type { PlanContext } from '../plan/context.js'
import { throughColumns } from '../plan/lineage.js'
import type { Relation } from '../plan/relation.js'
import type { MatchClause } from './clause.js'
import { type CompiledPattern, compilePattern } from './compile.js'
import { Matcher } from './matcher.js'
import { columnNames } from './output.js'
import { partitioned } from './partitioning.js'
import { relevantRows } from './relevance.js'
import { restoreMatcher, type Snapshot, saveMatcher } from './snapshot.js'

export function planMatch(clause: MatchClause, input: Relation, context: PlanContext): Relation {
  const pattern = compilePattern(clause, input, context)
  const relevant = relevantRows(clause, pattern.language, input)
  const node = partitioned('Match pattern', matching(pattern), clause, input, context, relevant)
  const delayMs = clause.withinMs < Infinity ? clause.withinMs : undefined
  const keyColumns = columnNames(clause, context)
  return {
    node: { ...node, delayMs, isDisordered: !pattern.endsAtOnce, endColumns: endColumnsOf(clause) },
    parts: [{ columns: pattern.output.columns, trace: throughColumns(keyColumns, clause.partitionBy, input, context) }],
    isTable: false,
  }
}

/** The measures `ts`, `LAST(ts)`, and the same of the pattern's last variable. */
function endColumnsOf({ rows, measures, orderBy: [time], pattern }: MatchClause): string[] | undefined {
  if (rows !== 'one') return undefined
  let last = pattern
  while (last.kind === 'sequence' && last.parts.length > 0) last = last.parts.at(-1)!
  if (last.kind === 'repeat' && last.min > 0) last = last.body
  if (!time || last.kind === 'absence') return []
  const column = printExpression(time.expression)
  const references = last.kind === 'variable' ? [column, `${last.name}.${column}`] : [column]
  const spellings = references.flatMap((text) =>
    [text, `last(${text})`, `max(${text})`].map((each) => each.toLowerCase()),
  )
  return measures.flatMap(({ name, expression }) =>
    spellings.includes(printExpression(expression).toLowerCase()) ? name : [],
  )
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
    owedMs: (matcher, byEnd) => matcher.owedMs(byEnd),
    isIdle: (matcher) => matcher.isIdle(),
    save: (matcher) => saveMatcher(matcher, pattern),
    restore: (saved) => restoreMatcher(saved as Snapshot, pattern),
  }
}

import { errorAt } from '../../filters/source.js'
import { QueryRunError } from '../errors.js'
import type { PlanContext } from '../plan/context.js'
import type { Relation } from '../plan/relation.js'
import { Automaton } from './automaton.js'
import type { MatchClause } from './clause.js'
import { Cursor } from './cursor.js'
import { RunMerger } from './merger.js'
import { type Language, Navigation } from './navigation.js'
import { allRowsPerMatch, type Output, oneRowPerMatch } from './output.js'
import { type Pattern, partsOf } from './pattern-syntax.js'
import { compileProgram, fewestRowsBefore } from './program.js'
import { nth, type Register, RegisterBank } from './registers.js'
import { RowExpressions } from './row-expressions.js'
import type { Thread } from './run.js'
import { type Definition, Stepper } from './stepper.js'
import { Variables } from './variables.js'

/** All that the matchers of a query's keys have in common. */
export interface CompiledPattern {
  readonly language: Language
  readonly automaton: Automaton
  readonly registers: readonly Register[]
  readonly cursor: Cursor
  readonly stepper: Stepper
  readonly merger: RunMerger
  readonly output: Output
  readonly withinMs: number
  /** How many rows back PREV may look. */
  readonly lookback: number
  /** A key matters even with no match under way: for PREV, `^` or MATCH_NUMBER(). */
  readonly needsHistory: boolean
  /**
   * 'any': no match depends on another, so each is emitted once it is known.
   * 'oldestFirst': a match decides where the next may begin, or its number.
   * 'oneAtATime': and DEFINE needs that number, so nothing can be tried ahead.
   */
  readonly order: 'any' | 'oldestFirst' | 'oneAtATime'
  readonly skipsPastLastRow: boolean
  readonly endsAtOnce: boolean
  /** Matches cannot overlap, and no deadline can end an older attempt while a newer one goes on. */
  readonly isExclusive: boolean
  /** Where the next match may begin, after one that is not empty. */
  resumeAfter(start: number, match: Thread): number
}

export function compilePattern(clause: MatchClause, input: Relation, context: PlanContext): CompiledPattern {
  const kinds = new Set(partsOf(clause.pattern).map(({ kind }) => kind))
  checkClauses(clause, context)
  const variables = new Variables(clause, context.source)
  const program = compileProgram(clause.pattern, variables, context.source)
  const rowExpressions = new RowExpressions(variables, input, context)
  const language = { variables, rowExpressions, context, skipsRows: kinds.has('gap') || kinds.has('absence') }

  const cursor = new Cursor()
  const bank = new RegisterBank()
  const definitions = compileDefinitions(clause, language, bank)
  const { registers } = bank
  const merger = new RunMerger(registers, registers.length)
  const output = (clause.rows === 'one' ? oneRowPerMatch : allRowsPerMatch)(clause, language, bank, cursor, input)
  const resumeAfter = compileSkip(clause, variables, bank, cursor)
  const automaton = new Automaton(
    program,
    definitions.map(({ reads }) => reads),
    (reason) => errorAt(context.source, clause.pattern.at, reason),
  )

  const { lookbacks, readsMatchNumber } = rowExpressions
  const isNumbered = readsMatchNumber || output.readsMatchNumber
  const looksBeforeMatch = fewestRowsBefore(program, variables).some((rows, variable) => lookbacks[variable]! > rows)
  const isIndependent = clause.skip.to === 'nextRow' && !isNumbered && clause.rows !== 'withUnmatched'
  const skipsPastLastRow = clause.skip.to === 'pastLastRow'
  return {
    language,
    automaton,
    registers,
    cursor,
    stepper: new Stepper(automaton, definitions, registers, merger, cursor),
    merger,
    output,
    withinMs: clause.withinMs,
    lookback: lookbacks.reduce((most, rows) => Math.max(most, rows), 0),
    needsHistory: isNumbered || looksBeforeMatch || kinds.has('start'),
    order: readsMatchNumber ? 'oneAtATime' : isIndependent ? 'any' : 'oldestFirst',
    skipsPastLastRow,
    endsAtOnce: endsAtOnce(clause.pattern),
    isExclusive: skipsPastLastRow && clause.withinMs === Infinity,
    resumeAfter,
  }
}

/** False where a match must wait to see whether it grows, so that later ones may overtake it. */
function endsAtOnce(pattern: Pattern): boolean {
  if (pattern.kind === 'sequence') return pattern.parts.slice(-1).every(endsAtOnce)
  return pattern.kind === 'variable' || pattern.kind === 'absence'
}

function checkClauses({ pattern, withinMs, rows }: MatchClause, { source }: PlanContext): void {
  for (const { kind, at } of partsOf(pattern)) {
    if (kind === 'absence' && withinMs === Infinity) {
      throw errorAt(
        source,
        at,
        'a final NOT needs a time to wait: add WITHIN after the pattern, as in WITHIN 5 MINUTES',
      )
    }
    if (kind === 'exclusion' && rows === 'withUnmatched') {
      throw errorAt(source, at, 'rows cannot be excluded with {- -} where WITH UNMATCHED ROWS asks for them all')
    }
  }
}

function compileDefinitions(clause: MatchClause, language: Language, bank: RegisterBank): Definition[] {
  const { variables, context } = language
  const definitions = new Map<number, Definition>()
  for (const definition of clause.definitions) {
    const variable = variables.numberOf(definition)
    if (definitions.has(variable)) throw errorAt(context.source, definition.at, `${definition.name} is defined twice`)
    definitions.set(variable, new Navigation(language, bank, variable).define(definition.condition))
  }
  return variables.names.map((_, variable) => definitions.get(variable) ?? { test: () => true, reads: [] })
}

function compileSkip({ skip }: MatchClause, variables: Variables, bank: RegisterBank, cursor: Cursor) {
  if (!('variable' in skip)) {
    return (start: number, match: Thread) => (skip.to === 'nextRow' ? start + 1 : match.end)
  }
  const { name, members } = variables.setOf(skip.variable)
  const place = bank.placeOf('skip', { members, input: ({ position }) => position, summary: nth(skip.to, 0) })
  return (start: number, match: Thread): number => {
    const position = match.cells[place] as number | undefined
    if (position !== undefined && position > start) return position
    const fault = position === undefined ? `the match has no ${name} row` : "that is the match's first row"
    const wayOut = `skip to a variable that always has a later row, or use SKIP TO NEXT ROW`
    cursor.failMatch(
      new QueryRunError(`AFTER MATCH SKIP TO ${skip.to.toUpperCase()} ${name} failed: ${fault}; ${wayOut}.`),
    )
    return match.end
  }
}

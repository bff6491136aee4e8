import type { Call, EnvelopeField, Expression, Path } from '../../filters/ast.js'
import { compileCondition, compileExpression, type Evaluator, type Scope } from '../../filters/evaluator.js'
import { printExpression } from '../../filters/printer.js'
import { mapChildren, nodesOf } from '../../filters/tree.js'
import type { Value } from '../../filters/values.js'
import { bindAggregate } from '../aggregates/call.js'
import type { PlanContext } from '../plan/context.js'
import type { Cursor } from './cursor.js'
import { FIRST, LAST, listed, nth, type Register, type RegisterBank, type Summary, summed } from './registers.js'
import { isShift, type RowExpressions } from './row-expressions.js'
import type { Definition } from './stepper.js'
import type { VariableSet, Variables } from './variables.js'

/** One row of a match: the `offset`th from the first or the last of a variable's rows. */
interface Place {
  readonly set: VariableSet
  readonly from: 'first' | 'last'
  readonly offset: number
  readonly isFinal: boolean
}

export interface Language {
  readonly variables: Variables
  readonly rowExpressions: RowExpressions
  readonly context: PlanContext
  /** The pattern has `->`, so the row before one of the match may be outside it. */
  readonly skipsRows: boolean
}

/** Compiles one variable's DEFINE, or the MEASURES. What they read of other rows of the match becomes registers in `bank`. */
export class Navigation {
  readsMatchNumber = false
  private readonly language: Language
  private readonly rows: RowExpressions
  private readonly bank: RegisterBank
  private readonly defining: number | undefined
  private readonly reads = new Set<number>()
  private readonly scope: Scope<Cursor>

  constructor(language: Language, bank: RegisterBank, defining?: number) {
    this.language = language
    this.rows = language.rowExpressions
    this.bank = bank
    this.defining = defining
    this.scope = this.rows.scope(
      (node) => this.field(node),
      (call) => this.call(call),
    )
  }

  measure(expression: Expression): Evaluator<Cursor> {
    return compileExpression(expression, this.scope)
  }

  define(condition: Expression): Definition {
    if (!this.readsOnlyItsRow(condition))
      return { test: compileCondition(condition, this.scope), reads: [...this.reads] }
    const test = compileCondition(this.rows.unqualified(condition), this.rows.input)
    return { test: (cursor) => test(cursor.row), reads: [] }
  }

  /** True if, in this DEFINE, `expression` depends on nothing but the row being tried. */
  readsOnlyItsRow(expression: Expression): boolean {
    return nodesOf(expression).every((node) => !this.rows.readsMatch(node) && this.hasRowBeingTried(this.setOf(node)))
  }

  private setOf(node: Expression): VariableSet {
    return this.rows.qualifierOf(node) ?? this.language.variables.all
  }

  private hasRowBeingTried({ members }: VariableSet): boolean {
    return this.defining !== undefined && members.includes(this.defining)
  }

  private field(node: Path | EnvelopeField): Evaluator<Cursor> {
    const identity = `${node.kind === 'envelope' ? 'raw' : 0} ${printExpression(node)}`
    return this.at({ set: this.setOf(node), from: 'last', offset: 0, isFinal: false }, identity, this.rows.field(node))
  }

  private call(call: Call): Evaluator<Cursor> {
    if (call.over) throw this.rows.error(call, 'OVER cannot be used in a pattern; work it out in a subquery under FROM')
    if (call.semantics && (isShift(call) || call.name === 'classifier' || call.name === 'match_number')) {
      throw this.rows.error(call, `${call.semantics.toUpperCase()} goes only before FIRST, LAST or an aggregate`)
    }
    if (call.name === 'match_number') return this.matchNumber(call)
    if (call.name === 'classifier') return this.navigate(call, call, this.lastOf(call), 0)
    if (isLogical(call)) return this.navigate(call, call.args[0]!, this.placeOf(call), 0)
    if (!isShift(call)) return this.aggregate(call)
    const shift = this.rows.shiftOf(call)
    const inner = call.args[0]!
    if (isLogical(inner)) return this.navigate(inner, inner.args[0]!, this.placeOf(inner), shift)
    return this.navigate(call, inner, this.lastOf(call), shift)
  }

  private matchNumber(call: Call): Evaluator<Cursor> {
    if (call.args.length > 0) throw this.rows.error(call, 'MATCH_NUMBER takes no arguments')
    this.readsMatchNumber = true
    if (this.defining !== undefined) this.rows.readsMatchNumber = true
    return (cursor) => cursor.matchNumber
  }

  private lastOf(call: Call): Place {
    return { set: this.rows.setOf(call), from: 'last', offset: 0, isFinal: false }
  }

  private placeOf(call: Call): Place {
    const offset = this.rows.offsetOf(call, 0)
    return { set: this.rows.setOf(call), from: call.name as Place['from'], offset, isFinal: this.isFinal(call) }
  }

  private isFinal(call: Call): boolean {
    if (call.semantics !== 'final' || this.defining === undefined) return call.semantics === 'final'
    throw this.rows.error(call, 'FINAL cannot be used in DEFINE, which sees only the rows matched so far')
  }

  /** `argument` on the row that is `shift` rows of the input away from `place`. */
  private navigate(call: Call, argument: Expression, place: Place, shift: number): Evaluator<Cursor> {
    if (shift !== 0 && argument.kind === 'call' && argument.name === 'classifier') {
      return this.classifierBeside(call, argument, place, shift)
    }
    const isTried = place.from === 'last' && place.offset === 0 && this.hasRowBeingTried(place.set)
    const readOn = isTried ? { ...place.set, members: [this.defining!] } : place.set
    const input = this.rows.argument(argument, call, readOn, shift)
    return this.at(place, `${shift} ${printExpression(argument)}`, input)
  }

  private classifierBeside(call: Call, classifier: Call, place: Place, shift: number): Evaluator<Cursor> {
    const { variables, skipsRows } = this.language
    // Among all the rows of a match with no gaps, the row before is also the match's row before.
    if (place.set === variables.all && place.from === 'last' && shift < 0 && !skipsRows) {
      return this.navigate(call, classifier, { ...place, offset: place.offset - shift }, 0)
    }
    const position = this.at(place, 'position', (cursor) => cursor.position)
    const input = (cursor: Cursor) => [cursor.position, variables.names[cursor.variable]]
    const summary = listed<Record<number, string>>({
      create: () => ({}),
      add: (names, entry) => Object.assign(names, Object.fromEntries([entry as [number, string]])),
      result: (names) => names,
    })
    const names = this.summarised(variables.all, 'names', { input, summary }, this.defining === undefined)
    return (cursor) => {
      const from = position(cursor) as number | null
      return from === null ? null : ((names(cursor) as Record<number, string>)[from + shift] ?? null)
    }
  }

  private aggregate(call: Call): Evaluator<Cursor> {
    const set = this.rows.setOf(call)
    const bare = mapChildren(call, (child) => (child.kind === 'star' ? this.rows.unqualified(child) : child)) as Call
    const { aggregate, read } = bindAggregate<Cursor>(
      bare,
      (argument) => this.rows.argument(argument, call, set, 0),
      this.language.context,
    )
    const summary = aggregate.constantSize ? summed(aggregate) : listed(aggregate.unmerged ?? aggregate, call.distinct)
    return this.summarised(
      set,
      printExpression({ ...call, semantics: undefined }),
      { input: read, summary },
      this.isFinal(call),
    )
  }

  /** What `input` gave for the row at `place`. */
  private at({ set, from, offset, isFinal }: Place, identity: string, input: Evaluator<Cursor>): Evaluator<Cursor> {
    if (from === 'first' || !this.hasRowBeingTried(set)) {
      return this.summarised(set, `${from} ${offset} ${identity}`, { input, summary: nth(from, offset) }, isFinal)
    }
    // The row being tried is the last, and the register holds those before it.
    if (offset === 0) return input
    const { place, summary } = this.register(set, `last ${offset - 1} ${identity}`, {
      input,
      summary: nth(from, offset - 1),
    })
    return runningValue(place, summary)
  }

  private summarised(set: VariableSet, identity: string, wanted: Omit<Register, 'members'>, isFinal: boolean) {
    const { place, input, summary } = this.register(set, identity, wanted)
    if (isFinal) return (cursor: Cursor) => summary.result(cursor.finalCells[place])
    if (!this.hasRowBeingTried(set)) return runningValue(place, summary)
    return (cursor: Cursor) => {
      const cell = cursor.cells[place]
      const value = input(cursor)
      return summary.result(value === undefined ? cell : summary.add(cell, value))
    }
  }

  private register({ name, members }: VariableSet, identity: string, wanted: Omit<Register, 'members'>) {
    const clause = this.defining === undefined ? 'MEASURES' : 'DEFINE'
    const place = this.bank.placeOf(JSON.stringify([clause, name, identity]), { members, ...wanted })
    this.reads.add(place)
    return { ...this.bank.registers[place]!, place }
  }
}

function runningValue(place: number, summary: Summary): Evaluator<Cursor> {
  if (summary === LAST || summary === FIRST) return (cursor) => (cursor.cells[place] ?? null) as Value
  return (cursor) => summary.result(cursor.cells[place])
}

function isLogical(node: Expression): node is Call & { name: 'first' | 'last' } {
  return node.kind === 'call' && (node.name === 'first' || node.name === 'last')
}

import type { Expression } from '../../filters/ast.js'
import type { Evaluator } from '../../filters/evaluator.js'
import { errorAt } from '../../filters/source.js'
import type { Emit } from '../operator.js'
import type { PlanContext } from '../plan/context.js'
import { projector, setField } from '../plan/projection.js'
import type { Relation } from '../plan/relation.js'
import { makeRow, type Row, resultRow } from '../row.js'
import { ownName } from '../sql/select.js'
import type { MatchClause } from './clause.js'
import type { Cursor } from './cursor.js'
import type { Matcher } from './matcher.js'
import { type Language, Navigation } from './navigation.js'
import { mayBeEmpty } from './program.js'
import { LIST, type Register, RegisterBank } from './registers.js'
import { itemsOf, type Rope } from './rope.js'
import { type Attempt, NO_ROW } from './run.js'

type Fields = Record<string, unknown>

/** Turns matches into result rows. */
export interface Output {
  /** Unknown where the fields of raw events are passed on. */
  readonly columns: readonly string[] | undefined
  readonly readsMatchNumber: boolean
  /** Rows that are in no match may be emitted, so they must be kept while their attempts are open. */
  readonly needsRows: boolean
  emitMatch(matcher: Matcher, attempt: Attempt, emit: Emit): void
  emitUnmatched?(matcher: Matcher, position: number, emit: Emit): void
}

/** The partition's columns, then the measures. */
class Measures {
  readonly columns: readonly string[]
  readonly readsMatchNumber: boolean
  private readonly keyCount: number
  private readonly values: readonly Evaluator<Cursor>[]
  private readonly template: Fields
  private readonly cursor: Cursor

  constructor(clause: MatchClause, language: Language, bank: RegisterBank, cursor: Cursor) {
    const navigation = new Navigation(language, bank)
    this.values = clause.measures.map(({ expression }) => navigation.measure(expression))
    this.readsMatchNumber = navigation.readsMatchNumber
    this.keyCount = clause.partitionBy.length
    this.columns = columnNames(clause, language.context)
    this.template = Object.fromEntries(this.columns.map((name) => [name, null]))
    this.cursor = cursor
  }

  /** With NULL for each measure. */
  blank(key: readonly unknown[]): Fields {
    const fields = { ...this.template }
    for (let place = 0; place < this.keyCount; place++) fields[this.columns[place]!] = key[place]
    return fields
  }

  /** Undefined if a measure failed, which the cursor then holds. */
  evaluate(matcher: Matcher, cells: readonly unknown[], finalCells: readonly unknown[]): Fields | undefined {
    const { cursor, values, columns, keyCount } = this
    const fields = this.blank(matcher.key)
    cursor.cells = cells
    cursor.finalCells = finalCells
    cursor.matchNumber = matcher.matchCount
    try {
      for (let place = 0; place < values.length; place++) fields[columns[keyCount + place]!] = values[place]!(cursor)
      return fields
    } catch (error) {
      cursor.failMatch(error)
      return undefined
    }
  }
}

export function columnNames({ partitionBy, measures }: MatchClause, { source }: PlanContext): string[] {
  const keyName = (key: Expression) => {
    const own = ownName(key)
    const isShared = partitionBy.some((other) => other !== key && ownName(other) === own)
    return { name: own === undefined || isShared ? source.text.slice(key.start, key.end) : own, at: key.start }
  }
  const names: string[] = []
  for (const { name, at } of [...partitionBy.map(keyName), ...measures]) {
    if (names.includes(name)) throw errorAt(source, at, `the pattern's result already has a column called "${name}"`)
    names.push(name)
  }
  return names
}

/** An empty match has no last row, so it takes the time of the row at which it was found. */
const timeOf = ({ match, startMs }: Attempt): number => (match!.end === NO_ROW ? startMs : match!.timeMs)

export function oneRowPerMatch(clause: MatchClause, language: Language, bank: RegisterBank, cursor: Cursor): Output {
  const measures = new Measures(clause, language, bank, cursor)
  // After PARTITION BY $subject, the results have that subject too.
  const envelopeKeys = clause.partitionBy.flatMap((key, place) => {
    return key.kind === 'envelope' && key.name !== 'time' ? [{ name: key.name, place }] : []
  })
  const withEnvelope = (row: Row, key: readonly unknown[]) => {
    const envelope = Object.fromEntries(envelopeKeys.map(({ name, place }) => [name, key[place] ?? undefined]))
    return makeRow(row.data, { ...row, ...envelope }, 0)
  }
  return {
    columns: measures.columns,
    readsMatchNumber: measures.readsMatchNumber,
    needsRows: false,
    emitMatch(matcher, attempt, emit) {
      const { cells } = attempt.match!
      const fields = measures.evaluate(matcher, cells, cells)
      if (fields === undefined) return
      const row = resultRow(fields, timeOf(attempt))
      emit(envelopeKeys.length === 0 ? row : withEnvelope(row, matcher.key))
    },
  }
}

/** A row of a match: null if it is excluded, and what it adds to each of the measures' registers. */
type Taken = readonly [row: Row | null, inputs: readonly unknown[]]

/** Measures differ from row to row, so the match keeps a list of its rows, which is gone through when it is emitted. */
export function allRowsPerMatch(
  clause: MatchClause,
  language: Language,
  bank: RegisterBank,
  cursor: Cursor,
  input: Relation,
): Output {
  const own = new RegisterBank()
  const measures = new Measures(clause, language, own, cursor)
  const { registers } = own
  const take = (at: Cursor): Taken => [
    at.isExcluded ? null : at.row,
    registers.map(({ members, input }) => (members.includes(at.variable) ? input(at) : undefined)),
  ]
  const list = bank.placeOf('rows', { members: language.variables.all.members, input: take, summary: LIST })
  const star = projector([{ kind: 'star', start: 0 }], input, language.context)
  const isWhole = input.parts.length === 1 && input.parts[0]!.pick === undefined
  const noCells = registers.map(() => undefined)

  const emitRow = (measured: Fields | undefined, row: Row, timeMs: number, emit: Emit) => {
    if (measured === undefined) return
    // Adding to the copy of a template would be several times slower than starting afresh.
    const fields: Fields = {}
    for (const name in measured) setField(fields, name, measured[name])
    const data = isWhole && isObject(row.data) ? row.data : star.project(row)
    for (const name in data) if (!Object.hasOwn(fields, name)) setField(fields, name, data[name])
    const { type, subject, source, id } = row
    emit(makeRow(fields, { timeMs, type, subject, source, id }, 0))
  }
  const emitUnmatched = ({ key, rows }: Matcher, position: number, emit: Emit) =>
    emitRow(measures.blank(key), rows.rowAt(position), rows.timeAt(position), emit)

  return {
    columns: star.columns && [...new Set([...measures.columns, ...star.columns])],
    readsMatchNumber: measures.readsMatchNumber,
    needsRows: clause.rows === 'withUnmatched' || (clause.rows === 'showEmpty' && mayBeEmpty(clause.pattern)),
    emitUnmatched: clause.rows === 'withUnmatched' ? emitUnmatched : undefined,
    emitMatch(matcher, attempt, emit) {
      const taken = itemsOf(attempt.match!.cells[list] as Rope<Taken> | undefined)
      const timeMs = timeOf(attempt)
      if (taken.length === 0 && clause.rows !== 'omitEmpty') {
        emitRow(measures.evaluate(matcher, noCells, noCells), matcher.rows.rowAt(attempt.start), timeMs, emit)
      }
      const finalCells: unknown[] = noCells.slice()
      for (const [, inputs] of taken) addInputs(registers, finalCells, inputs)
      const cells: unknown[] = noCells.slice()
      for (const [row, inputs] of taken) {
        addInputs(registers, cells, inputs)
        if (row !== null) emitRow(measures.evaluate(matcher, cells, finalCells), row, timeMs, emit)
      }
    },
  }
}

const isObject = (data: unknown): data is Fields => typeof data === 'object' && data !== null && !Array.isArray(data)

function addInputs(registers: readonly Register[], cells: unknown[], inputs: readonly unknown[]): void {
  for (let place = 0; place < inputs.length; place++) {
    if (inputs[place] !== undefined) cells[place] = registers[place]!.summary.add(cells[place], inputs[place])
  }
}

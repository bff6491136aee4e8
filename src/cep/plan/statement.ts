import { errorAt, type Source } from '../../filters/source.js'
import type { UserFunctions } from '../functions.js'
import { planTable } from '../joins/table.js'
import { type QueryOptions, readOptions } from '../options.js'
import { makeRow } from '../row.js'
import type { Name, Statement } from '../sql/ast.js'
import { parseStatements } from '../sql/statements.js'
import type { InputRead, PlanContext } from './context.js'
import { ownFields } from './lineage.js'
import { inputsOf, type PlanNode } from './node.js'
import { type Lookup, planQuery } from './query.js'
import type { Relation } from './relation.js'

const MAX_PLAN_STEPS = 500

/** A statement, ready to run. */
export interface Plan {
  readonly statement: Statement
  readonly options: QueryOptions
  readonly result: Relation
  /** It passes on events whole, so it needs more than the fields that it names. */
  readonly readsWholeRows: boolean
  readonly inputReads: readonly InputRead[]
}

export const querySource = (text: string): Source => ({ text, label: 'Query' })

export const sourceOf = (type: string): Relation => ({
  node: { kind: 'source', type },
  parts: [{ type, trace: ownFields(type) }],
  isTable: false,
})

export function planStatement(statement: Statement, source: Source, functions: UserFunctions, lookup: Lookup): Plan {
  const options = readOptions(statement.options, source)
  let readsWholeRows = false
  const inputReads: InputRead[] = []
  const context: PlanContext = {
    source,
    functions,
    timeZone: options.timeZone,
    readsInput: (read) => inputReads.push(read),
    readsWholeRows() {
      readsWholeRows = true
    },
  }
  const refuseCycle = (name: Name) => {
    if (name.text !== statement.name?.text) return lookup(name)
    throw errorAt(source, name.start, `"${name.text}" cannot read its own results; give the query another name`)
  }
  const result = asResult(statement, planQuery(statement.query, refuseCycle, context), context)
  if (isTooLarge(result.node)) {
    throw errorAt(source, statement.start, `the query has over ${MAX_PLAN_STEPS} steps; split it into several`)
  }
  return { statement, options, result, readsWholeRows, inputReads }
}

function asResult(statement: Statement, relation: Relation, context: PlanContext): Relation {
  if (statement.kind === 'table') return planTable(statement, relation, context)
  if (!relation.isTable) return relation
  const name = statement.name ?? { text: 'result', start: statement.start }
  return planTable({ ...statement, kind: 'table', name, key: [] }, relation, context)
}

/** A name that is read twice runs twice, so a short text can make a vast tree. */
function isTooLarge(root: PlanNode): boolean {
  const found = [root]
  for (const node of found) if (found.push(...inputsOf(node)) > MAX_PLAN_STEPS) return true
  return false
}

/** Plans every statement with the earlier ones that it reads built in, so that any of them can run by itself. */
export function planScript(sql: string, functions: UserFunctions, outside = sourceOf): Plan[] {
  const source = querySource(sql)
  const earlier = new Map<string, Relation>()
  return parseStatements(source).map((statement) => {
    const { name } = statement
    if (name && earlier.has(name.text)) throw errorAt(source, name.start, `"${name.text}" is created twice`)
    const plan = planStatement(statement, source, functions, ({ text }) => earlier.get(text) ?? outside(text))
    if (name) earlier.set(name.text, asEvents(name.text, plan))
    return plan
  })
}

function asEvents(type: string, { result, options }: Plan): Relation {
  const node: PlanNode = {
    kind: 'step',
    label: `Results of ${type}`,
    input: result.node,
    statement: { name: type, options },
    readsTable: result.isTable,
    apply: (row, emit) => emit(makeRow(row.data, { type, subject: row.subject, timeMs: row.timeMs }, row.marks)),
  }
  return { ...result, node, parts: result.parts.map((part) => ({ ...part, trace: ownFields(type) })) }
}

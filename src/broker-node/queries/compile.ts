import type { UserFunctions } from '../../cep/functions.js'
import { publishedTable } from '../../cep/joins/changes.js'
import { checkPlacement } from '../../cep/plan/split.js'
import { type Plan, planStatement, querySource, sourceOf } from '../../cep/plan/statement.js'
import { typesOf } from '../../cep/runtime/wiring.js'
import type { Name, Statement } from '../../cep/sql/ast.js'
import { parseStatements } from '../../cep/sql/statements.js'
import { errorAt, type Source } from '../../filters/source.js'
import { ANY_TYPE, isReservedType, nameSchema } from '../../protocol/names.js'
import type { TableShape } from '../../protocol/queries.js'

/** A statement as a broker runs it: other queries' results are events like any others. */
export interface Compiled {
  readonly name: string
  readonly plan: Plan
  readonly inputs: string[]
  readonly tables: [string, TableShape][]
  /** Set if its own result is a table. */
  readonly table: TableShape | undefined
  /** Equal for two statements if one can go on from the other's state. */
  readonly logic: string
}

/** The name under which a statement's results are published. */
export function publishedName({ name, start }: Statement, source: Source): Name {
  if (!name) throw errorAt(source, start, 'a query in a broker needs a name: write CREATE QUERY name AS SELECT …')
  const fault = nameSchema.safeParse(name.text).error?.issues[0]?.message
  if (fault) throw errorAt(source, name.start, fault)
  if (isReservedType(name.text) || name.text === ANY_TYPE || name.text.endsWith('.rejected')) {
    throw errorAt(source, name.start, 'a name cannot be "*", start with "$" or end in ".rejected"')
  }
  return name
}

export function compile(sql: string, knownTables: readonly [string, TableShape][], functions: UserFunctions): Compiled {
  const source = querySource(sql)
  const statement = parseStatements(source)[0]!
  const name = publishedName(statement, source).text
  const known = new Map(knownTables)
  const plan = planStatement(statement, source, functions, ({ text, start }) => {
    if (text === ANY_TYPE) throw errorAt(source, start, 'a query must name the types that it reads')
    const table = known.get(text)
    return table ? publishedTable(text, table.keyColumns ?? undefined) : sourceOf(text)
  })
  checkPlacement(plan, source)
  const { result, options } = plan
  const inputs = typesOf(result.node)
  const tables = inputs.flatMap((type): [string, TableShape][] => (known.has(type) ? [[type, known.get(type)!]] : []))
  const table = result.isTable ? { keyColumns: result.keyColumns ? [...result.keyColumns] : null } : undefined
  const meaning = [{ ...statement, sql: '', options: [] }, tables, options.timeZone, options.clock, options.since]
  return { name, plan, inputs, tables, table, logic: JSON.stringify(meaning, withoutLayout) }
}

/** Leaves out the offsets, so that spacing, comments and the case of keywords make no difference. */
function withoutLayout(field: string, value: unknown): unknown {
  if (typeof value === 'number') return ['start', 'end', 'at'].includes(field) ? undefined : String(value)
  if (typeof value === 'bigint') return String(value)
  return value instanceof Map || value instanceof Set ? [...value] : value
}

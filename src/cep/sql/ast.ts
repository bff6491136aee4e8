import type { Expression, SortKey } from '../../filters/ast.js'
import type { AlertClause } from '../alerts/clause.js'
import type { MatchClause } from '../patterns/clause.js'

/** `start` is the offset in the SQL text at which an error about the node points. */
interface Placed {
  readonly start: number
}

export interface Name extends Placed {
  readonly text: string
}

export type Statement = QueryStatement | TableStatement

interface StatementBase extends Placed {
  /** The statement as it was written. */
  readonly sql: string
  readonly options: readonly OptionSetting[]
  readonly query: Query
}

/** `CREATE QUERY name [WITH (…)] AS query`, or a bare query, which has no name. */
interface QueryStatement extends StatementBase {
  readonly kind: 'query'
  readonly name?: Name
}

/** `CREATE TABLE name [WITH (…)] [KEY (column, …)] [DELETE WHEN condition] AS query` */
export interface TableStatement extends StatementBase {
  readonly kind: 'table'
  readonly name: Name
  /** Over the query's result, like `deleteWhen`. Empty if there is no KEY. */
  readonly key: readonly Expression[]
  readonly deleteWhen?: Expression
}

export interface OptionSetting {
  readonly name: Name
  readonly value: string
}

/** `[WITH name AS (query), …] select [UNION ALL select]…` */
export interface Query extends Placed {
  readonly with: readonly { readonly name: Name; readonly query: Query }[]
  readonly selects: readonly Select[]
}

/** Named windows (`WINDOW w AS (…)`) have been written out in each OVER, and `GROUP BY 1` as that column. */
export interface Select extends Placed {
  readonly distinct: boolean
  readonly items: readonly SelectItem[]
  readonly from: From
  readonly where?: Expression
  readonly groupBy: readonly Expression[]
  readonly having?: Expression
  readonly qualify?: Expression
  readonly orderBy: readonly SortKey[]
  readonly limit?: number
  /** `EMIT UPDATES [EVERY duration]` */
  readonly emitUpdates?: Placed & { readonly everyMs?: number }
  /** `EMIT EMPTY WINDOWS [FOR duration]` */
  readonly emitEmpty?: Placed & { readonly forMs?: number }
}

export type SelectItem = Column | Star

export interface Column extends Placed {
  readonly kind: 'column'
  readonly expression: Expression
  /** The alias, or else the last name of a path, or else the expression as it was written. */
  readonly name: string
}

/** `*` or `alias.*` */
export interface Star extends Placed {
  readonly kind: 'star'
  readonly of?: string
}

export type From = TypesFrom | SubqueryFrom | FunctionFrom | MatchFrom | AlertFrom | JoinFrom | UnnestFrom

interface Aliased extends Placed {
  readonly alias?: string
}

/** `trades` or `(trades, quotes)`: event types, WITH names, or earlier queries and tables. */
export interface TypesFrom extends Aliased {
  readonly kind: 'types'
  readonly names: readonly Name[]
}

interface SubqueryFrom extends Aliased {
  readonly kind: 'subquery'
  readonly query: Query
}

/** `TUMBLE(input, argument, …)` and its like. */
export interface FunctionFrom extends Aliased {
  readonly kind: 'function'
  readonly name: 'TUMBLE' | 'HOP' | 'SESSION' | 'DEDUPLICATE'
  readonly input: From
  /** `rows` is true for `100 ROWS`. */
  readonly args: readonly { readonly expression: Expression; readonly rows: boolean }[]
}

interface MatchFrom extends Aliased {
  readonly kind: 'match'
  readonly input: From
  readonly clause: MatchClause
}

interface AlertFrom extends Aliased {
  readonly kind: 'alert'
  readonly input: From
  readonly clause: AlertClause
}

export interface JoinFrom extends Placed {
  readonly kind: 'join'
  readonly type: 'inner' | 'left' | 'right' | 'full'
  readonly asOf: boolean
  readonly left: From
  readonly right: From
  readonly on: Expression
  /** The columns of `USING (…)`, whose equalities are in `on`. */
  readonly using?: readonly string[]
}

/** `input CROSS JOIN UNNEST(array) [WITH ORDINALITY] AS element`; a LEFT JOIN keeps rows that have no elements. */
export interface UnnestFrom extends Aliased {
  readonly kind: 'unnest'
  readonly input: From
  readonly array: Expression
  readonly element: string
  readonly ordinal?: string
  readonly keepEmpty: boolean
}

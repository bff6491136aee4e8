/** Offsets into the source text: `text.slice(start, end)` is the node as it was written. */
export interface Span {
  readonly start: number
  readonly end: number
}

/** A field name, or a position in an array. */
export type Step = string | number

export type LiteralValue = null | boolean | number | bigint | string
export type CompareOperator = '=' | '<>' | '<' | '<=' | '>' | '>='
export type ArithmeticOperator = '+' | '-' | '*' | '/' | '%'
export type EnvelopeName = 'type' | 'subject' | 'source' | 'id' | 'time' | 'query'
export type DurationUnit = 'millisecond' | 'second' | 'minute' | 'hour' | 'day'
export type CastType = 'double' | 'bigint' | 'varchar' | 'boolean' | 'timestamp' | 'date'

/** `-5` is one literal. Only integers beyond 2^53 are bigints. */
interface Literal extends Span {
  readonly kind: 'literal'
  readonly value: LiteralValue
}

/** `rxInfo[0].rssi` is `['rxInfo', 0, 'rssi']`, and `$data` is `[]`. In a query the first step may be an alias. */
export interface Path extends Span {
  readonly kind: 'path'
  readonly steps: readonly Step[]
  /** Set where `$data` was written, to the number of steps before it: 0 for `$data.x`, 1 for `A.$data`. */
  readonly dataAt?: 0 | 1
}

/** `$subject`, or `A.$time` in a query. */
export interface EnvelopeField extends Span {
  readonly kind: 'envelope'
  readonly name: EnvelopeName
  readonly qualifier?: string
}

/** A path from a lambda's parameter: `g.rssi` in `g -> g.rssi > -118`. It never reads the event. */
export interface Variable extends Span {
  readonly kind: 'variable'
  readonly name: string
  readonly steps: readonly Step[]
}

/** A step that is computed, or taken from a computed value: `tags[n]`, `split(name, '/')[0]`. */
export interface Subscript extends Span {
  readonly kind: 'subscript'
  readonly operand: Expression
  readonly index: Expression
}

/** `5 MINUTES` or `INTERVAL '5' MINUTE`. */
export interface Duration extends Span {
  readonly kind: 'duration'
  readonly ms: number
  readonly unit: DurationUnit
}

/** `TIMESTAMP '…'` or `DATE '…'`. It stays text here, since its instant may depend on the query's time zone. */
interface Timestamp extends Span {
  readonly kind: 'timestamp'
  readonly text: string
}

/** Two or more operands, none of the same kind as this node: chains are flattened. */
interface Logic extends Span {
  readonly kind: 'and' | 'or'
  readonly operands: readonly Expression[]
}

/** Also stands for the NOT in `NOT IN`, `NOT LIKE`, `NOT BETWEEN` and `IS NOT`. */
interface Not extends Span {
  readonly kind: 'not'
  readonly operand: Expression
}

/** Either side may be the literal. `!=` is read as `<>`. */
export interface Compare extends Span {
  readonly kind: 'compare'
  readonly operator: CompareOperator
  readonly left: Expression
  readonly right: Expression
}

/** Means `operand >= low AND operand <= high`, except that if either end is a time, all three are read as times. */
export interface Between extends Span {
  readonly kind: 'between'
  readonly operand: Expression
  readonly low: Expression
  readonly high: Expression
}

/** Means `operand = list[0] OR operand = list[1] …`. */
export interface In extends Span {
  readonly kind: 'in'
  readonly operand: Expression
  readonly list: readonly Expression[]
}

/** `'x' IN tags`: `operand = element`, for some element. */
export interface InArray extends Span {
  readonly kind: 'inArray'
  readonly operand: Expression
  readonly array: Expression
}

export interface Like extends Span {
  readonly kind: 'like'
  readonly operand: Expression
  readonly pattern: Expression
  /** One character. There is none unless ESCAPE names it. */
  readonly escape?: string
  readonly ignoreCase: boolean
}

/** `IS NULL`, `IS TRUE` or `IS FALSE`. Never NULL itself. */
interface Is extends Span {
  readonly kind: 'is'
  readonly operand: Expression
  readonly value: null | boolean
}

/** `IS DISTINCT FROM`. */
interface Distinct extends Span {
  readonly kind: 'distinct'
  readonly left: Expression
  readonly right: Expression
}

export interface Arithmetic extends Span {
  readonly kind: 'arithmetic'
  readonly operator: ArithmeticOperator
  readonly left: Expression
  readonly right: Expression
}

interface Negate extends Span {
  readonly kind: 'negate'
  readonly operand: Expression
}

export interface Case extends Span {
  readonly kind: 'case'
  /** With an operand, each `when` is a value to compare it with; without, a condition. */
  readonly operand?: Expression
  readonly branches: readonly { readonly when: Expression; readonly result: Expression }[]
  readonly otherwise?: Expression
}

export interface Cast extends Span {
  readonly kind: 'cast'
  readonly operand: Expression
  readonly type: CastType
}

/** Also stands for `a || b` (`concat`), `ARRAY[…]` (`array`) and `EXTRACT(HOUR FROM t)` (`hour`). */
export interface Call extends Span {
  readonly kind: 'call'
  /** In lower case. */
  readonly name: string
  readonly args: readonly Expression[]
  readonly distinct?: boolean
  /** `array_agg(x ORDER BY y)`. */
  readonly orderBy?: readonly SortKey[]
  /** `FILTER (WHERE …)`. */
  readonly filter?: Expression
  readonly ignoreNulls?: boolean
  readonly over?: Over
  readonly semantics?: 'running' | 'final'
}

export interface SortKey {
  readonly expression: Expression
  readonly descending: boolean
}

export interface Over {
  /** `OVER w`: the window is defined elsewhere, and the lists here are empty. */
  readonly name?: string
  readonly partitionBy: readonly Expression[]
  readonly orderBy: readonly SortKey[]
  readonly frame?: Frame
}

/** A frame never reaches past the current row. */
export interface Frame {
  readonly unit: 'rows' | 'range'
  /** Rows, or milliseconds for RANGE. Infinity for UNBOUNDED, and 0 for CURRENT ROW. */
  readonly preceding: number
  /** How far before the current row it ends, in the same unit, if not at it. */
  readonly endsBefore?: number
}

/** Only as an argument: `count(*)`, `COUNT(A.*)`. */
interface Star extends Span {
  readonly kind: 'star'
  readonly qualifier?: string
}

/** Only as an argument: `g -> g.rssi > -118`. */
interface Lambda extends Span {
  readonly kind: 'lambda'
  readonly parameter: string
  readonly body: Expression
}

export type Expression =
  | Literal
  | Path
  | EnvelopeField
  | Variable
  | Subscript
  | Duration
  | Timestamp
  | Logic
  | Not
  | Compare
  | Between
  | In
  | InArray
  | Like
  | Is
  | Distinct
  | Arithmetic
  | Negate
  | Case
  | Cast
  | Call
  | Star
  | Lambda

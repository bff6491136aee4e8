import type { Expression } from '../../filters/ast.js'
import { parseExpression } from '../../filters/parser.js'
import type { Tokens } from '../../filters/tokens.js'
import { type Partitioning, parseDurationMs, parsePartitioning } from '../patterns/clause.js'

export interface AlertClause extends Partitioning {
  readonly raise: Trigger
  readonly clear?: Trigger
}

/** `WHEN condition [FOR duration]` */
export interface Trigger {
  readonly condition: Expression
  readonly forMs?: number
}

/** Reads the parentheses after ALERT. */
export function parseAlertClause(tokens: Tokens): AlertClause {
  tokens.expect('(')
  const partitioning = parsePartitioning(tokens)
  if (!tokens.accept('RAISE')) throw tokens.expected('RAISE WHEN and a condition')
  const raise = parseTrigger(tokens)
  const clear = tokens.accept('CLEAR') ? parseTrigger(tokens) : undefined
  if (!tokens.accept(')')) throw tokens.expected(clear ? 'FOR or ")"' : 'FOR, CLEAR WHEN or ")"')
  return { ...partitioning, raise, clear }
}

function parseTrigger(tokens: Tokens): Trigger {
  tokens.expect('WHEN')
  const condition = parseExpression(tokens)
  return { condition, forMs: tokens.accept('FOR') ? parseDurationMs(tokens) : undefined }
}

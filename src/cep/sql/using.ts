import type { Expression } from '../../filters/ast.js'
import type { Tokens } from '../../filters/tokens.js'
import type { From, JoinFrom } from './ast.js'

/** `USING (column, …)`, as the ON that it stands for. In an ASOF join the last column is the time. */
export function parseUsing(
  { left, right, asOf }: Pick<JoinFrom, 'left' | 'right' | 'asOf'>,
  tokens: Tokens,
): Pick<JoinFrom, 'on' | 'using'> {
  const { start } = tokens.next()
  tokens.expect('(')
  const columns = tokens.list(() => tokens.name('a column'))
  tokens.expect(')')
  const place = { start, end: tokens.previousEnd }
  const columnOf = (side: From, column: string): Expression => {
    const args = aliasesIn(side).map((alias): Expression => {
      if (alias === undefined) throw tokens.error('USING needs a name for each side; add one with AS', start)
      return { kind: 'path', steps: [alias, column], dataAt: 1, ...place }
    })
    return args.length === 1 ? args[0]! : { kind: 'call', name: 'coalesce', args, ...place }
  }
  const aliasesIn = (side: From): (string | undefined)[] => {
    if (side.kind === 'join') return [...aliasesIn(side.left), ...aliasesIn(side.right)]
    return [side.alias ?? (side.kind === 'types' && side.names.length === 1 ? side.names[0]!.text : undefined)]
  }
  const using = asOf ? columns.slice(0, -1) : columns
  const operands = columns.map((column, at): Expression => {
    const operator = at < using.length ? '=' : '>='
    return { kind: 'compare', operator, left: columnOf(left, column), right: columnOf(right, column), ...place }
  })
  return { using, on: operands.length === 1 ? operands[0]! : { kind: 'and', operands, ...place } }
}

/** Words that continue an expression. */
export const OPERATOR_WORDS: ReadonlySet<string> = new Set(['AND', 'OR', 'NOT', 'IS', 'IN', 'LIKE', 'ILIKE', 'BETWEEN'])

/** Words that end one. Each may still name a field, as in `from = 'x'`, wherever no value follows it. */
export const CLAUSE_WORDS: ReadonlySet<string> = new Set([
  ...['SELECT', 'FROM', 'WHERE', 'GROUP', 'HAVING', 'ORDER', 'UNION', 'JOIN', 'ON', 'AS', 'FOR'],
  ...['WHEN', 'THEN', 'ELSE', 'END', 'PATTERN', 'DEFINE', 'MEASURES'],
])

/** Words that can start something other than a path. */
const PREFIX_WORDS: ReadonlySet<string> = new Set(['NULL', 'TRUE', 'FALSE', 'CASE', 'ARRAY', 'DISTINCT', 'ALL'])

export function isKeyword(upperCase: string): boolean {
  return OPERATOR_WORDS.has(upperCase) || CLAUSE_WORDS.has(upperCase) || PREFIX_WORDS.has(upperCase)
}

import { type Functions, userFunctions } from '../../cep/functions.js'
import { inputsOf } from '../../cep/plan/node.js'
import { planScript, querySource } from '../../cep/plan/statement.js'
import { parseStatements } from '../../cep/sql/statements.js'
import { didYouMean } from '../../filters/source.js'
import { say } from '../terminal.js'
import { UsageError } from '../usage-error.js'

/** The SQL as far as the end of the named statement, which is then the one that runs. */
export function endingWith(name: string, sql: string): string {
  const statements = parseStatements(querySource(sql))
  const names = statements.map((statement) => statement.name?.text)
  const at = names.indexOf(name)
  if (at >= 0) return sql.slice(0, statements[at + 1]?.start)
  const known = names.filter((each) => each !== undefined)
  throw new UsageError(`No statement creates "${name}"${didYouMean(name, known) || '.'}`)
}

/** In a file of rules, one that is not run would seem not to have fired. */
export function noteStatementsLeftOut(sql: string, functions: Functions | undefined): void {
  const plans = planScript(sql, userFunctions(functions))
  const nodes = [plans.pop()!.result.node]
  for (const node of nodes) nodes.push(...inputsOf(node))
  const read = new Set(nodes.map((node) => node.kind === 'step' && node.statement?.name))
  const names = plans.flatMap(({ statement: { name } }) => (name && !read.has(name.text) ? name.text : []))
  if (names.length > 0) say(`Only the last statement is run, and not ${names.join(', ')}. --query NAME picks another.`)
}

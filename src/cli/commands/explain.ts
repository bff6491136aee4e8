import { loadFunctions } from '../../app/functions-module.js'
import { explainFilter, formatExplanation } from '../../filters/explain.js'
import { harmless, write } from '../terminal.js'
import { sqlIn } from '../text-argument.js'
import { UsageError } from '../usage-error.js'

interface ExplainOptions {
  readonly event?: string
  readonly type?: string
  readonly subject?: string
  readonly functions?: string
}

/** A filter may start with a field called `select` or `with`, but a comparison follows it. */
const STATEMENT = /^\s*(?:(?:--.*\n|\/\*[^*]*(?:\*(?!\/)[^*]*)*\*\/)\s*)*\(*\s*(?:select|create|with)\b(?!\s*[=<>!.])/i

export async function explain(argument: string, { event, type, subject, functions }: ExplainOptions): Promise<void> {
  const text = await sqlIn(argument)
  let explanation: string
  if (STATEMENT.test(text)) {
    if (event !== undefined)
      throw new UsageError('--event goes with a filter. To try a query on events, use "covercast run".')
    const { explainQuery } = await import('../../cep/explain.js')
    explanation = explainQuery(text, { functions: await loadFunctions(functions) })
  } else explanation = formatExplanation(explainFilter(text, event, { type, subject }))
  await write(`${harmless(explanation)}\n`)
}

import type { Client } from '../client/client.js'
import type { Expression } from '../filters/ast.js'
import { compileFilter } from '../filters/filter.js'
import { SourceError } from '../filters/source.js'
import { nodesOf } from '../filters/tree.js'
import { FieldWatch } from '../filters/unseen-fields.js'
import { CovercastError } from '../protocol/errors.js'
import { parseJson } from '../protocol/json.js'
import type { Mark } from './mark.js'

const FIELDS_LIMIT = 12
const SAMPLE_EVENTS = 200

/** A filter's syntax error, or else its fields that no recent event has. */
export async function filterMarks(client: Client, types: string[], filter: string): Promise<Mark[]> {
  let expression: Expression
  try {
    ;({ expression } = compileFilter(filter))
  } catch (error) {
    if (!(error instanceof SourceError)) throw error
    return [{ severity: 'error', message: error.reason, start: error.offset }]
  }
  const paths = nodesOf(expression).filter(({ kind }) => kind === 'path')
  const byText = new Map(paths.map((path) => [filter.slice(path.start, path.end), path]))
  const fields = [...byText].slice(0, FIELDS_LIMIT)
  const warnings = await warningsOn(client, types, fields)
  return fields
    .flatMap(([, { start, end }], at) =>
      warnings[at]!.map((message): Mark => ({ severity: 'warning', message, start, end })),
    )
    .sort((a, b) => a.start - b.start)
}

/** Each field is asked about alone, so that its warning can be put in its place. */
async function warningsOn(client: Client, types: string[], fields: [string, Expression][]): Promise<string[][]> {
  try {
    return await Promise.all(
      fields.map(async ([text]) => (await client.checkFilter(types, `${text} IS NULL`)).warnings),
    )
  } catch (error) {
    if (!(error instanceof CovercastError && error.code === 'forbidden')) throw error
  }
  // A grant that may read only some events of a type is told only of those.
  const events = await client.inspection.recent({ types, filter: '', limit: SAMPLE_EVENTS })
  const sample = events.map(({ json }) => parseJson(json))
  return fields.map(([, path]) => {
    const watch = new FieldWatch(path)
    for (const data of sample) watch.see(data)
    return watch.unseen().map(({ warning }) => warning)
  })
}

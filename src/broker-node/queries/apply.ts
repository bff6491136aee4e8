import { querySource } from '../../cep/plan/statement.js'
import type { Name } from '../../cep/sql/ast.js'
import { parseStatements } from '../../cep/sql/statements.js'
import { errorAt, type Source } from '../../filters/source.js'
import { call } from '../../protocol/circuits.js'
import { giveWay } from '../../protocol/clock.js'
import type { Askers } from '../../protocol/principal.js'
import { type Applied, appliedSchema, type QueryInfo, rejectedType } from '../../protocol/queries.js'
import type { Router } from '../../routing/router.js'
import { publishedName } from './compile.js'
import { mayKnowOf } from './naming.js'

interface Checked {
  readonly name: Name
  readonly outcome: Applied
  readonly put: () => Promise<Applied>
}

type Catalog = Map<string, Pick<QueryInfo, 'host' | 'keeper' | 'inputs' | 'table' | 'state'> | Applied>

/** Checks every statement at the broker that has its query, or here if it is new. Only then is any of them put into effect. */
export async function applyStatements(
  sql: string,
  dryRun: boolean,
  existing: readonly QueryInfo[],
  router: Router,
  askers: Askers,
): Promise<Applied[]> {
  const source = querySource(sql)
  // Where two brokers have a name, the copy that runs counts.
  const byRight = existing.toSorted((a, b) => Number(a.state !== 'paused') - Number(b.state !== 'paused'))
  const mayKnow = mayKnowOf(askers)
  const known = byRight.map((info) => [info.name, info] as const)
  const catalog: Catalog = new Map(known.filter(([name]) => mayKnow(name)))
  const checked = new Map<string, Checked>()
  const statements = parseStatements(source)
  const names = new Set([...catalog.keys(), ...statements.map((statement) => publishedName(statement, source).text)])
  for (const statement of statements) {
    // Planning a long file in one go would keep routing, and heartbeats, waiting.
    await giveWay(router.clock)
    const name = publishedName(statement, source)
    if (checked.has(name.text)) throw errorAt(source, name.start, `"${name.text}" is created twice`)
    const known = catalog.get(name.text)
    const to = known && 'state' in known ? (known.keeper ?? known.host) : router.name
    const queries = [...names].filter((other) => statement.sql.includes(other.split('"', 1)[0]!))
    const tables = queries.flatMap((other) => (catalog.get(other)?.table ? [[other, catalog.get(other)!.table]] : []))
    const args = { sql: placeKeeping(sql, statement.start) + statement.sql, tables, queries }
    const put = async (dryRun: boolean) =>
      (await call(router.services.open, { service: 'query.put', to, args: { ...args, dryRun }, askers }, appliedSchema))
        .value
    const outcome = await put(true)
    refuseUnknowable(outcome, name, catalog, source)
    refuseLateTable(outcome, name, checked, source)
    catalog.set(name.text, outcome)
    checked.set(name.text, { name, outcome, put: () => put(false) })
  }
  const levels = readersFirst(checked, new Map([...known, ...catalog]), source, mayKnow)
  if (dryRun) return [...checked.values()].map(({ outcome }) => outcome)
  const outcomes = new Map<Checked, Applied>()
  for (const level of levels) {
    let turn = Promise.resolve()
    const puts = level.map(async (each) => {
      turn = turn.then(() => giveWay(router.clock))
      outcomes.set(each, await turn.then(each.put))
    })
    await Promise.all(puts)
  }
  return [...checked.values()].map((each) => outcomes.get(each)!)
}

/** Blank text that puts a statement at its own line and column, for errors to point at. */
function placeKeeping(sql: string, start: number): string {
  let lines = 0
  let lineStart = 0
  for (let at = sql.indexOf('\n'); at >= 0 && at < start; at = sql.indexOf('\n', at + 1)) {
    lines++
    lineStart = at + 1
  }
  return '\n'.repeat(lines) + ' '.repeat(start - lineStart)
}

/** A table is joined otherwise than a stream, so it must be known which an input is. */
function refuseUnknowable({ inputs }: Applied, name: Name, catalog: Catalog, source: Source): void {
  for (const input of inputs) {
    const entry = catalog.get(input)
    if (!entry || !('state' in entry) || entry.state !== 'unreachable') continue
    throw errorAt(source, name.start, `it reads "${input}", whose broker "${entry.host}" cannot be reached at present`)
  }
}

function refuseLateTable({ table }: Applied, name: Name, earlier: Map<string, Checked>, source: Source): void {
  const reader = table && [...earlier.values()].find(({ outcome }) => outcome.inputs.includes(name.text))
  if (reader) throw errorAt(source, name.start, `this table must come before "${reader.name.text}", which reads it`)
}

/** Groups the statements so that a query is listening before those that it reads begin. Refuses a cycle. */
function readersFirst(
  checked: Map<string, Checked>,
  catalog: Catalog,
  source: Source,
  mayKnow: (name: string) => boolean,
): Checked[][] {
  const producers = new Map(
    [...catalog.keys()].flatMap((name) => [name, rejectedType(name)].map((type) => [type, name])),
  )
  const depths = new Map<string, number>()
  const depthOf = (name: string, path: readonly string[]): number => {
    if (path.includes(name)) {
      const cycle = [...path.slice(path.indexOf(name)), name]
      const { start } = checked.get(cycle.find((member) => checked.has(member)) ?? path[0]!)!.name
      const named = cycle.map((member) => (mayKnow(member) ? member : "another grant's query"))
      throw errorAt(source, start, `queries cannot read each other in a cycle: ${named.join(' reads ')}`)
    }
    if (!depths.has(name)) {
      const read = catalog.get(name)!.inputs.flatMap((type) => producers.get(type) ?? [])
      depths.set(name, Math.max(0, ...read.map((producer) => 1 + depthOf(producer, [...path, name]))))
    }
    return depths.get(name)!
  }
  const levels: Checked[][] = []
  for (const [name, each] of checked) {
    const depth = depthOf(name, [])
    levels[depth] ??= []
    levels[depth].push(each)
  }
  return levels.filter(Boolean).reverse()
}

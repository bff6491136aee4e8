import type { Expression } from '../../filters/ast.js'
import { errorAt } from '../../filters/source.js'
import { nodesOf } from '../../filters/tree.js'
import { planAlert } from '../alerts/plan.js'
import { planJoin } from '../joins/plan.js'
import { planMatch } from '../patterns/plan.js'
import { withData } from '../row.js'
import type { From, FunctionFrom, JoinFrom, Name, Query, Select, TypesFrom } from '../sql/ast.js'
import { planDeduplicate, planSelection } from '../windows/plan.js'
import type { PlanContext } from './context.js'
import { conjunctsOf, filtered, joinedBy } from './inputs.js'
import { merged, type Trace } from './lineage.js'
import type { PlanNode } from './node.js'
import { projected } from './projection.js'
import type { Relation } from './relation.js'
import { planUnnest } from './unnest.js'

/** Gives the relation that a name in FROM stands for. */
export type Lookup = (name: Name) => Relation

export function planQuery(query: Query, outer: Lookup, context: PlanContext): Relation {
  const named = new Map<string, Relation>()
  const lookup: Lookup = (name) => named.get(name.text) ?? outer(name)
  for (const { name, query: inner } of query.with) {
    if (named.has(name.text)) throw errorAt(context.source, name.start, `WITH defines "${name.text}" twice`)
    named.set(name.text, planQuery(inner, lookup, context))
  }
  const members = query.selects.map((select) => planSelect(select, lookup, context))
  if (members.length === 1) return members[0]!
  const columns = members[0]!.parts[0]!.columns
  return unionOf(members.map((member, at) => withColumns(columns, member, query.selects[at]!, context)))
}

/** As in the standard, the members of a UNION ALL line up by position and take the first one's column names. */
function withColumns(columns: readonly string[] | undefined, member: Relation, select: Select, context: PlanContext) {
  const refuse = (reason: string) => errorAt(context.source, select.start, reason)
  if (member.isTable) throw refuse('UNION ALL takes streams, and this SELECT gives a table')
  const own = member.parts[0]!.columns
  if (!columns || !own) return member
  if (own.length !== columns.length) {
    throw refuse(`this SELECT has ${own.length} columns, and the first of the UNION ALL has ${columns.length}`)
  }
  if (own.every((name, at) => name === columns[at])) return member
  const rename = (data: unknown) =>
    Object.fromEntries(columns.map((name, at) => [name, (data as Record<string, unknown>)[own[at]!]]))
  const node: PlanNode = {
    kind: 'step',
    label: `Rename to ${columns.join(', ')}`,
    input: member.node,
    apply: (row, emit) => emit(withData(row, rename(row.data))),
  }
  return { ...member, node, parts: [{ columns }] }
}

function unionOf(members: readonly Relation[]): Relation {
  const [columns, ...others] = members.map(({ parts }) => parts[0]!.columns)
  const areAlike = others.every((own) => JSON.stringify(own) === JSON.stringify(columns))
  const trace: Trace = (steps) => merged(members.map(({ parts }) => parts[0]!.trace?.(steps)))
  return {
    node: { kind: 'union', inputs: members.map(({ node }) => node) },
    parts: [{ columns: areAlike ? columns : undefined, trace }],
    isTable: false,
  }
}

const isWindow = (from: From): from is FunctionFrom => from.kind === 'function' && from.name !== 'DEDUPLICATE'

const readsWindowBounds = (condition: Expression): boolean =>
  nodesOf(condition).some((node) => node.kind === 'path' && /^window_(start|end)$/.test(String(node.steps.at(-1))))

function planSelect(written: Select, lookup: Lookup, context: PlanContext): Relation {
  const select = isWindow(written.from) ? withBoundsInHaving(written) : written
  const input = planInput(select, lookup, context)
  const passing = select.where ? filtered(input, select.where, context) : input
  return projected(planSelection(select, passing, context), context)
}

function planInput({ from, where }: Select, lookup: Lookup, context: PlanContext): Relation {
  if (from.kind === 'join') return planJoinOf(from, where, lookup, context)
  return isWindow(from) ? aliased(planFrom(from.input, lookup, context), from.alias) : planFrom(from, lookup, context)
}

/** WHERE applies before rows are given their windows, so what it asks of a window's bounds has to wait until after. */
function withBoundsInHaving(select: Select): Select {
  const conjuncts = conjunctsOf(select.where)
  const onBounds = conjuncts.filter(readsWindowBounds)
  const onRows = conjuncts.filter((conjunct) => !onBounds.includes(conjunct))
  if (onBounds.length === 0) return select
  const having = joinedBy('and', [...onBounds, ...conjunctsOf(select.having)])
  return { ...select, where: joinedBy('and', onRows), having }
}

function planFrom(from: From, lookup: Lookup, context: PlanContext): Relation {
  if (from.kind === 'types') return planTypes(from, lookup, context)
  if (from.kind === 'join') return planJoinOf(from, undefined, lookup, context)
  if (from.kind === 'subquery') return aliased(planQuery(from.query, lookup, context), from.alias)
  const input = planFrom(from.input, lookup, context)
  if (from.kind === 'unnest') return planUnnest(from, input, context)
  if (from.kind === 'match') return aliased(planMatch(from.clause, input, context), from.alias)
  if (from.kind === 'alert') return aliased(planAlert(from.clause, input, context), from.alias)
  if (from.name === 'DEDUPLICATE') return aliased(planDeduplicate(from, input, context), from.alias)
  const wayOut = `put it in a subquery: (SELECT … FROM ${from.name}(…) GROUP BY …)`
  throw errorAt(context.source, from.start, `${from.name} must stand alone in FROM; ${wayOut}`)
}

function planJoinOf(from: JoinFrom, where: Expression | undefined, lookup: Lookup, context: PlanContext): Relation {
  const left = planFrom(from.left, lookup, context)
  const right = planFrom(from.right, lookup, context)
  const clash = right.parts.find(({ alias }) => alias !== undefined && left.parts.some((part) => part.alias === alias))
  if (clash) {
    throw errorAt(
      context.source,
      from.right.start,
      `both sides of the join are called "${clash.alias}"; give one an alias`,
    )
  }
  const parts = right.parts.map((part) => ({ ...part, shared: [...(part.shared ?? []), ...(from.using ?? [])] }))
  return planJoin(from, left, { ...right, parts }, where, context)
}

function planTypes({ names, alias }: TypesFrom, lookup: Lookup, context: PlanContext): Relation {
  const members = names.map(lookup)
  if (members.length === 1) return aliased(members[0]!, alias ?? names[0]!.text, alias === undefined)
  for (const [at, name] of names.entries()) {
    const refuse = (reason: string) => errorAt(context.source, name.start, `"${name.text}" ${reason}`)
    if (members[at]!.isTable) throw refuse('is a table, and only streams can be read together')
    if (names.findIndex(({ text }) => text === name.text) < at) throw refuse('is listed twice')
  }
  return aliased(unionOf(members), alias)
}

function aliased(relation: Relation, alias: string | undefined, aliasIsType = false): Relation {
  if (alias === undefined) return relation
  return { ...relation, parts: relation.parts.map((part) => ({ ...part, alias, aliasIsType })) }
}

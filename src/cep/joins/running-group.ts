import { printExpression } from '../../filters/printer.js'
import { AggregateGroup, type States } from '../aggregates/group.js'
import type { KeyedOperator } from '../operator.js'
import type { PlanContext } from '../plan/context.js'
import { keyedInput } from '../plan/inputs.js'
import { makeRow } from '../row.js'
import type { Clauses } from '../windows/clauses.js'
import { dataBuilder, type Grouping } from '../windows/grouping.js'
import { applyChange, changeOf, isDeletion, type Members, regrouped, subjectOf, untimed } from './changes.js'

type Build = ReturnType<typeof dataBuilder>

interface Group {
  key: readonly unknown[]
  subject: string
}

function overStream(group: AggregateGroup, build: Build): KeyedOperator<Group & { states: States }> {
  return {
    ...untimed,
    create: (key) => ({ key, subject: subjectOf(key), states: group.create() }),
    row({ key, subject, states }, row, _timeMs, _input, emit) {
      emit(changeOf(build(key, group.results(group.add(states, group.read(row)))), subject, row, false))
    },
    isIdle: () => false,
  }
}

function finallyOverStream(group: AggregateGroup, build: Build): KeyedOperator<Group & { states: States }> {
  return {
    ...overStream(group, build),
    row: ({ states }, row) => void group.add(states, group.read(row)),
    finish: ({ key, subject, states }, emit) => emit(makeRow(build(key, group.results(states)), { subject }, 0)),
  }
}

function finallyOverTable(group: AggregateGroup, build: Build): KeyedOperator<Group & { members: Members }> {
  return {
    ...untimed,
    create: (key) => ({ key, subject: subjectOf(key), members: new Map() }),
    row: ({ members }, row) => applyChange(members, row),
    finish({ key, subject, members }, emit) {
      const states = group.create()
      for (const row of members.values()) group.add(states, group.read(row))
      emit(makeRow(build(key, group.results(states)), { subject }, 0))
    },
    isIdle: ({ members }) => members.size === 0,
  }
}

/**
 * A table's rows can change or leave in any order. Each has a leaf in a binary tree of merged states, so that a change
 * costs one merge for each level, and nothing is subtracted. `levels[0]` are the leaves, and the last level is the root.
 */
interface Tree extends Group {
  leafOf: Map<string, number>
  freeLeaves: number[]
  levels: (States | undefined)[][]
}

function overTable(group: AggregateGroup, build: Build): KeyedOperator<Tree> {
  function setLeaf({ levels }: Tree, leaf: number, states: States | undefined): void {
    levels[0]![leaf] = states
    for (let level = 0, at = leaf >> 1; levels[level]!.length > 1; level++, at >>= 1) {
      const left = levels[level]![2 * at]
      const right = levels[level]![2 * at + 1]
      levels[level + 1] ??= []
      levels[level + 1]![at] = left && right ? group.merged(left, right) : (left ?? right)
    }
  }

  return {
    ...untimed,
    create: (key) => ({ key, subject: subjectOf(key), leafOf: new Map(), freeLeaves: [], levels: [[]] }),
    row(tree, row, _timeMs, _input, emit) {
      const { leafOf, freeLeaves, levels } = tree
      const states = isDeletion(row) ? undefined : group.add(group.create(), group.read(row))
      if (!states && !leafOf.has(row.subject!)) return
      const leaf = leafOf.get(row.subject!) ?? freeLeaves.pop() ?? leafOf.size
      if (states) leafOf.set(row.subject!, leaf)
      else if (leafOf.delete(row.subject!)) freeLeaves.push(leaf)
      setLeaf(tree, leaf, states)
      const root = levels.at(-1)![0]
      // With no GROUP BY there is always one row, even over an empty table.
      const isGone = !root && tree.key.length > 0
      emit(changeOf(build(tree.key, group.results(root ?? group.create())), tree.subject, row, isGone))
    },
    isIdle: (tree) => tree.leafOf.size === 0,
  }
}

/** A GROUP BY with no window gives a table, in which each row of the input changes its group's row. */
export function planRunningGroups(grouping: Grouping, context: PlanContext): Clauses {
  const { keys, keyColumns, clauses } = grouping
  const { relation } = clauses
  const columns = [...keyColumns, ...grouping.aggregateColumns]
  const group = new AggregateGroup(grouping.aggregates, relation.isTable)
  const node = {
    kind: 'keyed',
    label: `Running totals${keys.length > 0 ? ` by ${keys.map(printExpression).join(', ')}` : ''}`,
    inputs: [keyedInput(relation.isTable ? regrouped(relation, keys, context) : relation, keys, 'arrival', context)],
    operator: (relation.isTable ? overTable : overStream)(group, dataBuilder(columns)),
    finalOperator: (relation.isTable ? finallyOverTable : finallyOverStream)(group, dataBuilder(columns)),
  } as const
  return { ...clauses, relation: { node, parts: [{ columns }], isTable: true, keyColumns } }
}

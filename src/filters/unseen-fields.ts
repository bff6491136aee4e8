import type { Expression, Path, Step, Variable } from './ast.js'
import { readStep } from './paths.js'
import { printLiteral, printPath } from './printer.js'
import { abridged, nearMiss, printable } from './source.js'
import { nodesOf } from './tree.js'
import { typeNameOf, type Value } from './values.js'

/** How far a path leads into some data: `depth` steps are there, and the next is missing from `holder`. */
export interface Reach {
  readonly depth: number
  readonly holder: Value
}

/** A field that is there and holds null counts as there. */
export function reachOf(steps: readonly Step[], data: unknown): Reach {
  let holder = (data ?? null) as Value
  let depth = 0
  for (const step of steps) {
    const next = readStep(holder, step)
    if (next === null && !(fitsStep(holder, step) && Object.hasOwn(holder as object, step))) break
    holder = next
    depth++
  }
  return { depth, holder }
}

function fitsStep(holder: Value, step: Step): boolean {
  return typeNameOf(holder) === (typeof step === 'number' ? 'array' : 'object')
}

/** What stands where a literal usually does. */
export function comparedValues(node: Expression): readonly Expression[] {
  if (node.kind === 'compare') return node.left.kind === 'literal' && node.left.value !== null ? [] : [node.right]
  if (node.kind === 'in') return node.list
  return node.kind === 'like' ? [node.pattern] : []
}

/** Such a path may have been meant as text: `symbol = "IBM"`. */
export function isQuotedName(node: Expression): node is Path {
  if (node.kind !== 'path' || node.steps.length !== 1 || node.dataAt !== undefined) return false
  return node.end - node.start >= String(node.steps[0]).length + 2
}

export function quotingAdvice(path: Path): string {
  return `double quotes name a field, so for text write ${abridged(printLiteral(String(path.steps[0])))}`
}

/** The path, and the likeliest reason why it is missing. One that `isValue` stands where a literal usually does. */
export function describeMissing(node: Path | Variable, { depth, holder }: Reach, isValue = false): string {
  const root = node.kind === 'variable' ? [node.name] : []
  const print = (steps: readonly Step[]) => abridged(printPath({ steps: [...root, ...steps] }))
  const above = node.steps.slice(0, depth)
  const step = node.steps[depth]!
  const missing = print(node.steps)
  if (Array.isArray(holder)) {
    return typeof step === 'number'
      ? `${missing}; ${print(above)} has ${holder.length} element${holder.length === 1 ? '' : 's'}, counted from 0`
      : `${missing}; ${print(above)} is an array, so use a position such as [0], or any_match`
  }
  if (!fitsStep(holder, step)) {
    const way = above.length + root.length === 0 ? ', so read it as $data' : ''
    return `${missing}; ${print(above)} is ${describeType(holder)}${way}`
  }
  const names = Object.keys(holder as object)
  const dotted = node.steps.slice(depth).join('.')
  const near = names.includes(dotted) ? dotted : nearMiss(String(step), names)
  if (near !== undefined) {
    return `${missing}; did you mean ${print([...above, near, ...(near === dotted ? [] : node.steps.slice(depth + 1))])}?`
  }
  if (isQuotedName(node)) return `"${abridged(String(step))}"; ${quotingAdvice(node)}`
  return isValue && node.steps.length === 1
    ? `${missing}; for text write ${abridged(printLiteral(String(step)))}`
    : missing
}

export function describeType(value: Value): string {
  const name = typeNameOf(value)
  return name === 'null' || name === 'text' ? name : `${name === 'array' || name === 'object' ? 'an' : 'a'} ${name}`
}

const MAX_WATCHED = 100

/** Watches events for the fields that an expression reads, to point out those that never turn up. */
export class FieldWatch {
  private readonly awaited = new Map<string, { readonly path: Path; furthest?: Reach }>()
  private readonly values: ReadonlySet<Expression>

  constructor(expression: Expression) {
    this.values = new Set(nodesOf(expression).flatMap(comparedValues))
    for (const path of nodesOf(expression)) {
      if (path.kind === 'path' && this.awaited.size < MAX_WATCHED) this.awaited.set(printPath(path), { path })
    }
  }

  see(data: unknown): void {
    for (const [field, awaited] of this.awaited) {
      const reach = reachOf(awaited.path.steps, data)
      if (reach.depth === awaited.path.steps.length) this.awaited.delete(field)
      else if (reach.depth >= (awaited.furthest?.depth ?? 0)) awaited.furthest = reach
    }
  }

  /** Each field that no event had. None until an event has been seen. */
  unseen(): { field: string; warning: string }[] {
    return [...this.awaited].flatMap(([field, { path, furthest }]) => {
      const missing = furthest && describeMissing(path, furthest, this.values.has(path))
      return missing ? { field, warning: printable(`no event seen has the field ${missing}`) } : []
    })
  }
}

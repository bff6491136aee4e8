import type { Expression } from '../filters/ast.js'
import { optionCheck } from '../filters/option-names.js'
import { didYouMean } from '../filters/source.js'
import { CovercastError } from '../protocol/errors.js'
import { type Functions, userFunctions } from './functions.js'
import type { InputRead } from './plan/context.js'
import { inputsOf, type PlanNode } from './plan/node.js'
import { type Plan, planScript } from './plan/statement.js'
import { RESTART, runOverFiles } from './runtime/file-run.js'
import type { RunInput, RunInputs, RunListener } from './runtime/run-input.js'
import { runOverStreams } from './runtime/stream-run.js'
import { typesOf } from './runtime/wiring.js'

const BATCH_ROWS = 1024

/** The last statement of some SQL, with the earlier ones that it reads, ready to run without a broker. */
export interface Run {
  readonly types: readonly string[]
  /** Every top-level field that it may read, and perhaps other names; undefined if it needs rows whole. */
  readonly fields: readonly string[] | undefined
  /** What it expects of its inputs' fields, so that a misspelt one can be pointed out. */
  readonly inputReads: readonly InputRead[]
  readonly timeZone: string
  /** Whether `onRestart` could be called. */
  mayRestart(inputs: RunInputs): boolean
  batches(inputs: RunInputs, listener?: RunListener): AsyncIterable<unknown[]>
}

export function prepareRun(sql: string, options: { readonly functions?: Functions } = {}): Run {
  const plans = planScript(sql, userFunctions(options.functions))
  const plan = plans.at(-1)!
  const types = typesOf(plan.result.node)
  const isLive = (inputs: RunInputs) => types.some((type) => inputs[type]?.live)
  const mayRestart = (inputs: RunInputs) => !isLive(inputs) && hasStages(plan.result.node)
  return {
    types,
    fields: plans.some(({ readsWholeRows }) => readsWholeRows) ? undefined : fieldsNamed(plans),
    inputReads: plans.flatMap(({ inputReads }) => inputReads),
    timeZone: plan.options.timeZone,
    mayRestart,
    async *batches(inputs, listener = {}) {
      checkInputs(types, inputs)
      if (isLive(inputs)) yield* runOverStreams(plan, inputs, listener.onReject, Date.now)
      else if (listener.onRestart || !mayRestart(inputs)) yield* restarting(plan, inputs, listener)
      else yield* heldBack(plan, inputs, listener)
    },
  }
}

const hasStages = (node: PlanNode): boolean => node.kind === 'keyed' || inputsOf(node).some(hasStages)

function checkInputs(types: readonly string[], inputs: RunInputs): void {
  const missing = types.find((type) => !Object.hasOwn(inputs, type))
  if (missing === undefined) return
  const hint = didYouMean(missing, Object.keys(inputs))
  throw new CovercastError('missing_input', `the query reads "${missing}", and no input has that name${hint}`)
}

/** The first two steps of every path, since the first may be an alias. */
function fieldsNamed(plans: readonly Plan[]): string[] {
  const fields = new Set<string>()
  const found: unknown[] = plans.map(({ statement }) => statement)
  for (const value of found) {
    if (typeof value !== 'object' || value === null) continue
    const node = value as Expression
    if (node.kind === 'path') for (const step of node.steps.slice(0, 2)) fields.add(String(step))
    for (const child of value instanceof Map ? value.values() : Object.values(value)) found.push(child)
  }
  return [...fields]
}

async function* restarting(plan: Plan, inputs: RunInputs, listener: RunListener): AsyncGenerator<unknown[]> {
  for await (const batch of runOverFiles(plan, inputs, listener)) {
    if (batch === RESTART) listener.onRestart?.()
    else yield batch
  }
}

async function* heldBack(plan: Plan, inputs: RunInputs, { onReject }: RunListener): AsyncGenerator<unknown[]> {
  const batches: unknown[][] = []
  const rejections: Parameters<NonNullable<RunListener['onReject']>>[] = []
  const listener: RunListener = {
    onReject: (...rejection) => rejections.push(rejection),
    onRestart() {
      batches.length = 0
      rejections.length = 0
    },
  }
  for await (const batch of restarting(plan, inputs, listener)) batches.push(batch)
  for (const rejection of rejections) onReject?.(...rejection)
  yield* batches
}

export interface RejectedRow {
  readonly type: string | undefined
  /** Its place in its input, from 0. */
  readonly index: number | undefined
  readonly reason: string
  readonly row: unknown
}

export interface RunOptions {
  readonly functions?: Functions
  /** The inputs to read as live streams, whose results come as they are decided. The others are read as tables. */
  readonly live?: readonly string[]
  /** Told of each row that the query could not use. Without it, a process warning counts them. */
  readonly onReject?: (rejected: RejectedRow) => void
}

const checkOptions = optionCheck<RunOptions>('runQuery', { functions: true, live: true, onReject: true })

type Rows = Iterable<unknown> | AsyncIterable<unknown>

/**
 * Runs SQL over rows, with no broker, and yields the last statement's results.
 *
 * ```ts
 * for await (const row of runQuery('SELECT symbol FROM trades WHERE price > 10', { trades })) console.log(row)
 * ```
 */
export async function* runQuery<Result = Record<string, unknown>>(
  sql: string,
  inputs: Readonly<Record<string, Rows>>,
  options: RunOptions = {},
): AsyncGenerator<Result> {
  checkOptions(options)
  const run = prepareRun(sql, options)
  const mayRestart = !options.live?.length && run.mayRestart({})
  const batched: [string, RunInput][] = []
  for (const [type, rows] of Object.entries(inputs)) {
    const isNeededTwice = mayRestart && run.types.includes(type) && !Array.isArray(rows)
    const source = isNeededTwice ? await collect(type, rows) : rows
    batched.push([type, { open: () => batchesOf(type, source), live: options.live?.includes(type) }])
  }
  let count = 0
  let firstReason: string | undefined
  const onReject: RunListener['onReject'] = (type, index, reason, row) => {
    count++
    firstReason ??= reason
    options.onReject?.({ type, index, reason, row })
  }
  for await (const batch of run.batches(Object.fromEntries(batched), { onReject })) {
    for (const row of batch) yield row as Result
  }
  if (count > 0 && !options.onReject) {
    process.emitWarning(
      `runQuery rejected ${count} ${count === 1 ? 'row' : 'rows'} (pass onReject to see them); the first: ${firstReason}`,
    )
  }
}

async function collect(type: string, rows: Rows): Promise<unknown[]> {
  const all: unknown[] = []
  for await (const batch of batchesOf(type, rows)) for (const row of batch) all.push(row)
  return all
}

async function* batchesOf(type: string, rows: Rows): AsyncGenerator<unknown[]> {
  if (typeof rows !== 'object' || rows === null || !(Symbol.iterator in rows || Symbol.asyncIterator in rows)) {
    throw new CovercastError(
      'bad_input',
      `the input "${type}" must be an array, an iterable or an async iterable of rows`,
    )
  }
  if (Symbol.asyncIterator in rows) {
    for await (const row of rows) yield [row]
    return
  }
  let batch: unknown[] = []
  for (const row of rows) {
    if (batch.push(row) < BATCH_ROWS) continue
    yield batch
    batch = []
  }
  yield batch
}

import { explainPlan } from '../../cep/explain.js'
import { FieldCheck } from '../../cep/field-check.js'
import type { UserFunctions } from '../../cep/functions.js'
import { publishedTable } from '../../cep/joins/changes.js'
import { type Plan, planScript, sourceOf } from '../../cep/plan/statement.js'
import { resultData } from '../../cep/results.js'
import type { Row } from '../../cep/row.js'
import { LiveQuery } from '../../cep/runtime/live-query.js'
import { typesOf } from '../../cep/runtime/wiring.js'
import { SourceError } from '../../filters/source.js'
import { messageOf } from '../../protocol/errors.js'
import type { Trial, TrialRequest, TrialRun } from '../../protocol/inspection.js'
import { parseJson, stringifyJson } from '../../protocol/json.js'
import type { Askers } from '../../protocol/principal.js'
import type { TableShape } from '../../protocol/queries.js'
import { Shares } from '../../protocol/shares.js'
import { formatTime } from '../../protocol/time.js'
import type { Router } from '../../routing/router.js'
import { narrowedFor } from '../../security/access.js'
import { filterOn } from '../queries/inputs/intake.js'
import { rowOf } from '../queries/inputs/merge.js'
import { mayKnowOf } from '../queries/naming.js'
import { listQueries } from '../queries/services.js'
import { readHistory, recentEvents, type Stored, stampOf } from './history.js'
import { inSlices } from './slices.js'

const SCAN_BYTES = 32 * 1024 * 1024
const TIME_LIMIT_MS = 10_000
const TRIALS_AT_ONCE = 2
const ROWS_KEPT = 200
const KEPT_ROW_CHARACTERS = 16 * 1024
const ROWS_PER_SIZE_CHECK = 10_000
const DEADLINES_PER_STEP = 64
const SAMPLE_EVENTS = 200

/** Runs queries over stored events as a live query would have, by their arrival stamps. Nothing is published. */
export class Trials {
  private readonly running = new Shares(TRIALS_AT_ONCE, `${TRIALS_AT_ONCE} trial runs at once`)

  constructor(
    private readonly router: Router,
    private readonly functions: UserFunctions,
  ) {}

  async answer({ sql, windowMs }: TrialRequest, askers: Askers): Promise<Trial> {
    const mayKnow = mayKnowOf(askers)
    const queries = (await listQueries(this.router)).filter(({ name }) => mayKnow(name))
    const tables = new Map(queries.flatMap(({ name, table }): [string, TableShape][] => (table ? [[name, table]] : [])))
    const relationOf = (type: string) =>
      tables.has(type) ? publishedTable(type, tables.get(type)!.keyColumns ?? undefined) : sourceOf(type)
    let plans: Plan[]
    try {
      plans = planScript(sql, this.functions, relationOf)
    } catch (error) {
      if (!(error instanceof SourceError)) throw error
      return { problem: { offset: error.offset, reason: error.reason } }
    }
    const plan = plans.map(explainPlan).join('\n\n')
    if (windowMs === undefined) return { plan }
    this.running.take(askers.at(-1))
    try {
      return { plan, run: await new Rehearsal(this.router, plans, askers).run(windowMs, tables) }
    } finally {
      this.running.count(askers.at(-1)?.id, -1)
    }
  }
}

class Rehearsal {
  private readonly plan: Plan
  private readonly outcome: TrialRun = { rowsIn: 0, rowsOut: 0, rowsRejected: 0, results: [], rejected: [], notes: [] }

  constructor(
    private readonly router: Router,
    private readonly plans: readonly Plan[],
    private readonly askers: Askers,
  ) {
    this.plan = plans.at(-1)!
  }

  async run(windowMs: number, tables: ReadonlyMap<string, unknown>): Promise<TrialRun> {
    const { router, outcome } = this
    const types = typesOf(this.plan.result.node)
    const endStamp = router.log.reading().stamp
    // A table is read whole, as the rows that it holds may be older than the window.
    const changes = await this.read(types.filter((type) => tables.has(type)))
    const stream = await this.read(
      types.filter((type) => !tables.has(type)),
      windowMs,
    )
    await this.checkFields(types)
    const events = [...changes, ...stream].sort((a, b) => stampOf(a) - stampOf(b))
    const untilMs = router.clock.monotonic() + TIME_LIMIT_MS
    try {
      await inSlices(router.clock, this.steps(events, endStamp), () => {
        if (router.clock.monotonic() > untilMs) throw new Error(`it took over ${TIME_LIMIT_MS / 1000} seconds`)
      })
    } catch (error) {
      outcome.notes.push(`The run stopped early: ${messageOf(error)}.`)
    }
    return outcome
  }

  private async read(types: string[], ageMs?: number): Promise<Stored[]> {
    if (types.length === 0) return []
    const { notes } = this.outcome
    const filter = narrowedFor(this.askers, types, filterOn(types, this.plan))
    const history = await readHistory(this.router, { types, filter, ageMs }, { scanBytes: SCAN_BYTES })
    const { events, cutAt, missing } = history
    if (missing.length > 0) notes.push(`These logs could not be read: ${missing.slice(0, 10).join(', ')}.`)
    if (cutAt === undefined) return events
    notes.push(`There is more of ${types.join(', ')} than a trial reads, so it began at ${formatTime(cutAt)}.`)
    return events.filter((event) => stampOf(event) >= cutAt)
  }

  /** The sample is not filtered, as a condition on a misspelt field lets nothing through. */
  private async checkFields(types: readonly string[]): Promise<void> {
    const check = new FieldCheck(this.plans.flatMap(({ inputReads }) => inputReads))
    for (const type of types) {
      const filter = narrowedFor(this.askers, [type], '')
      const sample = await recentEvents(this.router, { types: [type], filter, limit: SAMPLE_EVENTS })
      if (sample.length === 0) this.outcome.notes.push(`No events of the type "${type}" are stored.`)
      check.see(
        type,
        sample.map(({ json }) => parseJson(json)),
      )
    }
    for (const warning of check.warnings()) this.outcome.notes.push(warning[0]!.toUpperCase() + warning.slice(1))
  }

  /** Pauses after each row, and between deadlines. */
  private *steps(events: readonly Stored[], endStamp: number): Generator<void> {
    const { outcome } = this
    const query = new LiveQuery(this.plan, {
      result(row) {
        outcome.rowsOut++
        keep(outcome.results, shown(resultData(row)))
      },
      rejected({ data }: Row, reason) {
        outcome.rowsRejected++
        keep(outcome.rejected, { reason, json: shown(data) })
      },
    })
    const feeders = new Set<string>()
    for (const event of events) {
      const { source, block, at } = event
      while (!query.advance(stampOf(event), DEADLINES_PER_STEP)) yield
      query.push(rowOf(block, at, source, parseJson), stampOf(event), feeders)
      // Saving is what holds the state to its limit.
      if (++outcome.rowsIn % ROWS_PER_SIZE_CHECK === 0) query.save()
      yield
    }
    while (!query.advance(endStamp, DEADLINES_PER_STEP)) yield
  }
}

function keep<Item>(last: Item[], item: Item): void {
  if (last.push(item) > ROWS_KEPT) last.shift()
}

function shown(data: unknown): string {
  const json = stringifyJson(data)
  return json.length > KEPT_ROW_CHARACTERS ? JSON.stringify(`${json.slice(0, KEPT_ROW_CHARACTERS)}…`) : json
}

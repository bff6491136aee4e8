import { toText, type Value } from '../../filters/values.js'
import { stringifyJson } from '../../protocol/json.js'
import { formatTime } from '../../protocol/time.js'
import { type Emit, justAfter, type KeyedOperator } from '../operator.js'
import { makeRow, type Row } from '../row.js'

export interface Condition {
  readonly holds: (row: Row) => boolean
  /** Undefined without FOR, where one row is enough. */
  readonly forMs: number | undefined
}

/** The data of an alert's result: the columns that it adds, and the key's latest row. */
export interface Change {
  readonly added: Row
  readonly latest: Row
}

interface Alert {
  readonly key: readonly Value[]
  /** Set while the alert is raised. */
  id: string | undefined
  /** The condition that would change the alert has held since some row, and will have held long enough at `dueMs`. */
  pending: { readonly dueMs: number; latest: Row } | undefined
  /** Alerts raised in one millisecond are counted, so that their ids differ. Forgotten when it has passed. */
  lastRaise: { readonly millisecond: number; readonly count: number } | undefined
}

export function alerting(raise: Condition, clear: Condition): KeyedOperator<Alert> {
  return {
    create: (key) => ({ key: key as readonly Value[], id: undefined, pending: undefined, lastRaise: undefined }),
    row(alert, row, timeMs, _input, emit) {
      const { holds, forMs } = alert.id === undefined ? raise : clear
      if (!holds(row)) alert.pending = undefined
      else if (forMs === undefined) change(alert, row, timeMs, emit)
      else if (alert.pending === undefined) alert.pending = { dueMs: timeMs + forMs, latest: row }
      else alert.pending.latest = row
    },
    deadline: (alert) => Math.min(dueAt(alert), forgetAt(alert)),
    advance(alert, clockMs, emit) {
      const { pending } = alert
      if (pending !== undefined && dueAt(alert) <= clockMs) change(alert, pending.latest, pending.dueMs, emit)
      if (forgetAt(alert) <= clockMs) alert.lastRaise = undefined
    },
    finish() {},
    isIdle: (alert) => alert.id === undefined,
    alertOf: ({ key, id, pending }) => ({
      key,
      raised: id === undefined ? undefined : { id, at: timeIn(id) },
      changesAtMs: pending?.dueMs,
    }),
  }
}

/** Rows exactly at the due time are read first. */
const dueAt = ({ pending }: Alert): number => (pending === undefined ? Infinity : justAfter(pending.dueMs))

const forgetAt = ({ lastRaise }: Alert): number => (lastRaise === undefined ? Infinity : lastRaise.millisecond + 1)

function change(alert: Alert, latest: Row, timeMs: number, emit: Emit): void {
  const at = formatTime(timeMs)
  const isRaise = alert.id === undefined
  const id = alert.id ?? newId(alert, timeMs, at)
  alert.id = isRaise ? id : undefined
  alert.pending = undefined
  const added = makeRow({ state: isRaise ? 'raised' : 'cleared', at, alert_id: id }, { timeMs }, 0)
  emit(makeRow({ added, latest } satisfies Change, { ...latest, timeMs }, 0))
}

/** Made from the key and the time alone, so that a replay gives the same ids. */
function newId(alert: Alert, timeMs: number, at: string): string {
  const millisecond = Math.floor(timeMs)
  const count = alert.lastRaise?.millisecond === millisecond ? alert.lastRaise.count + 1 : 1
  alert.lastRaise = { millisecond, count }
  return [...alert.key.map(idPart), count > 1 ? `${at}#${count}` : at].join('/')
}

const timeIn = (id: string): string => id.slice(id.lastIndexOf('/') + 1).split('#', 1)[0]!

/** Different keys are spelt differently, whatever text they hold. */
function idPart(value: Value): string {
  const text = toText(value)
  return text === null ? `%${stringifyJson(value)}` : text.replace(/[%/]/g, encodeURIComponent)
}

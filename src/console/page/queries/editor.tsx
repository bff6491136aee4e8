import { useState } from 'preact/hooks'
import type { TrialRun } from '../../../protocol/inspection.js'
import type { Mark } from '../../mark.js'
import { api } from '../api.js'
import { count, counted, sentence } from '../format.js'
import { useLoaded } from '../loading.js'
import { linkTo } from '../location.js'
import { CodeBox, TYPING_MS } from '../parts/code-box.js'
import { Confirm, type Question } from '../parts/confirm.js'
import { Icon } from '../parts/icon.js'
import { Card, Choice, Failure, Notice } from '../parts/layout.js'
import { DataTable, Table } from '../parts/table.js'
import { useAction } from './action.js'

const WINDOWS_MS = new Map([
  ['5 minutes', 300_000],
  ['hour', 3_600_000],
  ['day', 86_400_000],
  ['week', 604_800_000],
])

const EXAMPLE = `CREATE QUERY bars AS
SELECT symbol, window_start, avg(price) AS price
FROM TUMBLE(trades, $time, 1 MINUTE) GROUP BY symbol, window_start`

/** Text that has not been applied, by its query's name. It outlasts a visit to another view. */
const drafts = new Map<string, string>()

async function check(text: string): Promise<{ text: string; marks: Mark[]; plan?: string }> {
  if (text.trim() === '') return { text, marks: [] }
  const { problem, plan } = await api.trial({ sql: text })
  return { text, plan, marks: problem ? [{ severity: 'error', message: problem.reason, start: problem.offset }] : [] }
}

interface EditorProps {
  /** Empty for a new query. */
  name: string
  sql: string
  onApplied(): void
}

export function Editor({ name, sql, onApplied }: EditorProps) {
  const [text, setText] = useState(drafts.get(name) ?? sql)
  const [span, setSpan] = useState('hour')
  const [trial, setTrial] = useState<{ text: string; run?: TrialRun }>()
  const [outcome, setOutcome] = useState('')
  const [question, setQuestion] = useState<Question>()
  const { value: checked } = useLoaded(() => check(text), [text], { afterMs: TYPING_MS })
  const { run, isBusy, error } = useAction()
  const edit = (edited: string) => {
    drafts.set(name, edited)
    setText(edited)
    setOutcome('')
  }
  const tryOut = () =>
    run(async () => setTrial({ ...(await api.trial({ sql: text, windowMs: WINDOWS_MS.get(span) })), text }))
  const apply = async () => {
    const applied = await api.apply(text, false)
    drafts.delete(name)
    setOutcome(applied.map(({ name, action }) => `${name}: ${action}`).join(', '))
    location.assign(linkTo('queries', { name: applied.at(-1)!.name }))
    onApplied()
  }
  const applyWithCare = async () => {
    const lines = (await api.apply(text, true)).flatMap(({ name, resets }) => (resets ? `${name}: ${resets}.` : []))
    if (lines.length === 0) return apply()
    setQuestion({ title: 'Replace the running query?', lines, verb: 'Replace', act: () => run(apply) })
  }
  const isUnusable = text.trim() === '' || (checked?.text === text && checked.marks.length > 0)
  return (
    <>
      <Card
        title={name ? 'SQL' : 'New query'}
        aside={
          <span class="quiet small" role="status">
            {isBusy ? 'Working…' : sentence(outcome)}
          </span>
        }
      >
        <div class="editor">
          <CodeBox
            label="SQL"
            placeholder={EXAMPLE}
            {...{ text, checked }}
            isMultiline
            onInput={edit}
            onSubmit={tryOut}
          />
          <Failure error={error} />
          <div class="controls">
            <Choice label="Try on the last" value={span} options={[...WINDOWS_MS.keys()]} onChoose={setSpan} />
            <button
              type="button"
              disabled={isUnusable}
              aria-keyshortcuts="Control+Enter"
              title="Ctrl+Enter"
              onClick={tryOut}
            >
              <Icon name="play" />
              Trial run
            </button>
            <button type="button" class="primary" disabled={isUnusable} onClick={() => run(applyWithCare)}>
              Apply
            </button>
          </div>
          {checked?.plan && (
            <details>
              <summary>Plan</summary>
              <pre>{checked.plan}</pre>
            </details>
          )}
        </div>
      </Card>
      {trial?.run && <TrialOutcome trial={trial.run} isStale={trial.text !== text} />}
      {question && <Confirm question={question} onClose={() => setQuestion(undefined)} />}
    </>
  )
}

function TrialOutcome({ trial, isStale }: { trial: TrialRun; isStale: boolean }) {
  const { rowsIn, rowsOut, rowsRejected, results, rejected, notes } = trial
  const shown = results.length < rowsOut ? `, of which the last ${results.length} are shown` : ''
  const summary = `${counted(rowsIn, 'row')} gave ${counted(rowsOut, 'result')}${shown}. Nothing was published.`
  return (
    <>
      {notes.map((note) => (
        <Notice key={note} tone="warn">
          {note}
        </Notice>
      ))}
      <Card
        title="Trial results"
        aside={
          <span class="quiet small" role="status">
            {isStale ? 'The SQL has changed since this run.' : summary}
          </span>
        }
      >
        <DataTable jsons={results} empty="No results. A window that is still open has none yet." />
      </Card>
      {rowsRejected > 0 && (
        <Card title="Rejected in the trial" aside={<span class="quiet small">{count(rowsRejected)} in all</span>}>
          <Table
            columns={[
              { title: 'Reason', cell: ({ reason }) => reason },
              { title: 'Row', cell: ({ json }) => <code>{json}</code> },
            ]}
            rows={rejected}
            empty=""
          />
        </Card>
      )}
    </>
  )
}

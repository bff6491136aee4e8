import { useState } from 'preact/hooks'
import type { PartInfo, QueryInfo } from '../../../protocol/queries.js'
import { api } from '../api.js'
import { bytes, count, counted, duration, rate, sentence } from '../format.js'
import { useLoaded } from '../loading.js'
import { linkTo } from '../location.js'
import { Confirm, type Question } from '../parts/confirm.js'
import { Icon } from '../parts/icon.js'
import { Card, Failure, Notice, Pill, Tile } from '../parts/layout.js'
import { type Column, DataTable, Table } from '../parts/table.js'
import { useAction } from './action.js'
import { Editor } from './editor.js'

const ROWS_SHOWN = 20
const PARTS_SHOWN = 200
/** A query is always waiting a moment for some log, which is not worth a word. */
const NOTABLE_WAIT_MS = 2000

export interface Watched extends QueryInfo {
  rateIn: number | undefined
  rateOut: number | undefined
}

const holdersOf = ({ waitingFor }: QueryInfo) =>
  waitingFor.filter(({ up, behindMs }) => !up || behindMs >= NOTABLE_WAIT_MS)

export function StatePill({ query }: { query: QueryInfo }) {
  if (query.state !== 'running') return <Pill tone={query.state === 'paused' ? 'warn' : 'bad'}>{query.state}</Pill>
  if (query.reason) return query.parts ? <Pill tone="warn">waiting</Pill> : <Pill tone="bad">stuck</Pill>
  return holdersOf(query).length > 0 ? <Pill tone="warn">waiting</Pill> : <Pill tone="good">running</Pill>
}

export function Details({ query, onChange }: { query: Watched; onChange(): void }) {
  const { name, host, state, reason } = query
  const shown = useLoaded(() => api.query(name), [state])
  return (
    <>
      <Title query={query} onChange={onChange} />
      {state === 'unreachable' && <Notice tone="bad">Its broker, {host}, is out of reach.</Notice>}
      {reason && <Notice tone="warn">{sentence(reason)}.</Notice>}
      {holdersOf(query).map(({ broker, up, behindMs }) => (
        <Notice key={broker} tone="warn">
          The log of <b>{broker}</b> is holding time back by {duration(behindMs)}: it is{' '}
          {up ? 'catching up' : 'out of reach'}.
        </Notice>
      ))}
      {state !== 'unreachable' && (
        <div class="tiles">
          <Tile label="Rows in" value={rate(query.rateIn)} note={`${count(query.rowsIn)} in all`} />
          <Tile label="Rows out" value={rate(query.rateOut)} note={`${count(query.rowsOut)} in all`} />
          <Tile
            label="Rejected"
            value={count(query.rowsRejected)}
            note="late, untimed or faulty"
            tone={query.rowsRejected > 0 ? 'warn' : 'plain'}
          />
          <Tile label="State" value={bytes(query.stateBytes)} note={counted(query.stateKeys, 'key')} />
        </div>
      )}
      {query.parts && <Parts parts={query.parts} />}
      {state !== 'unreachable' && <Failure error={shown.error} />}
      {shown.value && <Editor name={name} sql={shown.value.sql} onApplied={onChange} />}
      {query.rowsRejected > 0 && <Latest title="Rejected rows" type={`${name}.rejected`} />}
      <Latest title="Latest results" type={name} />
    </>
  )
}

const PART_COLUMNS: Column<PartInfo>[] = [
  { title: 'Broker', cell: ({ broker }) => broker },
  { title: 'Key slots', cell: ({ slots }) => slots?.join('–') ?? 'its own events' },
  { title: 'Status', cell: ({ state, reason }) => (reason ? `${state}: ${reason}` : state) },
  { title: 'Rows in', cell: ({ rowsIn }) => count(rowsIn), isNumber: true },
  { title: 'Rows out', cell: ({ rowsOut }) => count(rowsOut), isNumber: true },
  { title: 'State', cell: ({ stateBytes }) => bytes(stateBytes), isNumber: true },
]

/** Those that are not running come first, in case there are too many to show. */
function Parts({ parts }: { parts: PartInfo[] }) {
  const rows = parts.toSorted((a, b) => Number(a.state === 'running') - Number(b.state === 'running'))
  return (
    <Card title={counted(parts.length, 'part')}>
      <Table columns={PART_COLUMNS} rows={rows.slice(0, PARTS_SHOWN)} empty="No broker has published its input yet." />
    </Card>
  )
}

function Title({ query, onChange }: { query: QueryInfo; onChange(): void }) {
  const { name, kind, host, inputs, state } = query
  const [question, setQuestion] = useState<Question>()
  const { run, error } = useAction()
  const verb = state === 'paused' ? 'resume' : 'pause'
  const remove = async () => {
    await api.remove(name)
    location.assign(linkTo('queries'))
    onChange()
  }
  const lines = [
    kind === 'table' ? 'Its rows and its state go.' : 'Its state goes. The results that it has published stay.',
  ]
  return (
    <>
      <div class="heading">
        <div>
          <h2 class="title">
            {name} <StatePill query={query} />
          </h2>
          <p class="quiet">
            {sentence(kind)} at {host}
            {inputs.length > 0 && `, reading ${inputs.join(', ')}`}
          </p>
        </div>
        <div class="controls">
          <button type="button" onClick={() => run(() => api.order(name, verb).then(onChange))}>
            <Icon name={verb === 'pause' ? 'pause' : 'play'} />
            {sentence(verb)}
          </button>
          <button
            type="button"
            onClick={() => setQuestion({ title: `Remove ${name}?`, lines, verb: 'Remove', act: () => run(remove) })}
          >
            Remove…
          </button>
        </div>
      </div>
      <Failure error={error} />
      {question && <Confirm question={question} onClose={() => setQuestion(undefined)} />}
    </>
  )
}

function Latest({ title, type }: { title: string; type: string }) {
  const { value, error } = useLoaded(() => api.recent({ types: [type], filter: '', limit: ROWS_SHOWN }), [], {
    everyMs: 2000,
  })
  const aside = <a href={linkTo('events', { type })}>Tail and chart</a>
  return (
    <Card title={title} aside={aside}>
      {error ? (
        <p class="empty">{error.message}</p>
      ) : (
        <DataTable jsons={value?.map(({ json }) => json).reverse()} empty="None are stored." />
      )}
    </Card>
  )
}

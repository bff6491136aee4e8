import type { Alerts, OpenAlert, RecentEvent } from '../../protocol/inspection.js'
import { api } from './api.js'
import { clipped, count, dateAndTime, UNKNOWN } from './format.js'
import { type Loaded, useLoaded } from './loading.js'
import { linkTo } from './location.js'
import { Highlighted } from './parts/highlight.js'
import { Card, Failure, Heading, Notice, Pill, Tile } from './parts/layout.js'
import { type Column, Table } from './parts/table.js'
import { sum } from './rates.js'

type Listed = OpenAlert & { query: string; host: string }

const queryLink = (name: string) => <a href={linkTo('queries', { name })}>{name}</a>

const ALERT_COLUMNS: Column<Listed>[] = [
  { title: 'State', cell: ({ raised }) => <Pill tone={raised ? 'bad' : 'warn'}>{raised ? 'raised' : 'pending'}</Pill> },
  { title: 'Key', cell: ({ key }) => <b>{key.join(', ') || UNKNOWN}</b> },
  { title: 'Query', cell: ({ query }) => queryLink(query) },
  { title: 'Broker', cell: ({ host }) => host },
  { title: 'Raised at', cell: ({ raised }) => (raised ? dateAndTime(raised.at) : UNKNOWN) },
  {
    title: 'If its condition holds',
    cell: ({ raised, changesAt }) =>
      changesAt ? `${raised ? 'clears' : 'is raised'} at ${dateAndTime(changesAt)}` : UNKNOWN,
  },
]

const CHANGE_COLUMNS: Column<RecentEvent>[] = [
  { title: 'Time', cell: ({ timeMs }) => dateAndTime(timeMs) },
  { title: 'Query', cell: ({ type }) => queryLink(type) },
  {
    title: 'Result',
    cell: ({ json }) => (
      <code>
        <Highlighted text={clipped(json, 240)} as="json" />
      </code>
    ),
  },
]

export function AlertsView({ alerts: { value, error } }: { alerts: Loaded<Alerts> }) {
  const lost = new Set(value?.flatMap(({ state, host }) => (state === 'unreachable' ? host : [])))
  const inReach = value?.filter(({ state }) => state !== 'unreachable')
  return (
    <>
      <Heading title="Alerts" about="What the queries with an ALERT clause have raised, and what they are about to." />
      <Failure error={error} />
      {lost.size > 0 && <Notice tone="bad">Any alerts at {[...lost].join(', ')} are out of reach.</Notice>}
      {inReach?.length === 0 && (
        <p class="card empty">
          No query in reach has an ALERT clause. <a href={linkTo('queries', { new: '' })}>Write one</a>
        </p>
      )}
      {inReach?.length ? <Board queries={inReach} /> : null}
    </>
  )
}

function Board({ queries }: { queries: Alerts }) {
  const raised = sum(queries.map((query) => query.raised))!
  const pending = sum(queries.map((query) => query.pending))!
  const listed = queries
    .flatMap(({ name, host, alerts }) => alerts.map((alert): Listed => ({ ...alert, query: name, host })))
    .sort((a, b) => (b.raised?.at ?? '').localeCompare(a.raised?.at ?? ''))
  const types = queries.map(({ name }) => name)
  const changes = useLoaded(() => api.recent({ types, filter: '', limit: 30 }), [types.join('\n')], { everyMs: 2000 })
  const unlisted = raised + pending - listed.length
  return (
    <>
      {queries
        .filter(({ state }) => state === 'paused')
        .map(({ name }) => (
          <Notice key={name} tone="warn">
            {queryLink(name)} is paused, so its alerts are not shown.
          </Notice>
        ))}
      <div class="tiles">
        <Tile label="Raised" value={count(raised)} note="and not yet cleared" tone={raised > 0 ? 'bad' : 'plain'} />
        <Tile
          label="Pending"
          value={count(pending)}
          note="waiting out their FOR"
          tone={pending > 0 ? 'warn' : 'plain'}
        />
        <Tile label="Queries" value={count(queries.length)} note="with an ALERT clause" />
      </div>
      <Card title="Open alerts" aside={unlisted > 0 && <span class="quiet small">and {count(unlisted)} more</span>}>
        <Table columns={ALERT_COLUMNS} rows={listed} empty="None." />
      </Card>
      <Card title="Latest changes">
        <Table
          columns={CHANGE_COLUMNS}
          rows={changes.error ? [] : changes.value?.toReversed()}
          empty={changes.error?.message ?? 'None are stored.'}
        />
      </Card>
    </>
  )
}

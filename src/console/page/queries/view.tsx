import { useMemo, useState } from 'preact/hooks'
import type { QueryInfo } from '../../../protocol/queries.js'
import { api } from '../api.js'
import { count, rate } from '../format.js'
import { useLoaded } from '../loading.js'
import { linkTo, type ViewProps } from '../location.js'
import { Icon } from '../parts/icon.js'
import { Failure, Heading, Search } from '../parts/layout.js'
import { Rates } from '../rates.js'
import { Details, StatePill, type Watched } from './details.js'
import { Editor } from './editor.js'

const LISTED_QUERIES = 200

function watched(queries: QueryInfo[], rates: Rates): Watched[] {
  const atMs = performance.now()
  const all = queries.map((query) => {
    const rateOf = (counter: 'rowsIn' | 'rowsOut') =>
      rates.of(`${query.host}\n${query.name}\n${counter}`, query[counter], atMs)
    return { ...query, rateIn: rateOf('rowsIn'), rateOut: rateOf('rowsOut') }
  })
  rates.endRound()
  return all
}

export function QueriesView({ choices }: ViewProps) {
  const rates = useMemo(() => new Rates(), [])
  const [changes, setChanges] = useState(0)
  const { value, error } = useLoaded(async () => watched(await api.queries(), rates), [changes], { everyMs: 1000 })
  const refresh = () => setChanges((before) => before + 1)
  const name = choices.get('name')
  const current = choices.has('new') ? undefined : value?.find((query) => name === null || query.name === name)
  return (
    <>
      <Heading title="Queries" about="Standing queries and tables, at whichever broker runs them.">
        {value && (
          <a class="button" href={linkTo('queries', { new: '' })}>
            <Icon name="plus" />
            New query
          </a>
        )}
      </Heading>
      <Failure error={error} />
      {value && (
        <div class="master-detail">
          <QueryList queries={value} current={current} />
          <div class="stack">
            {current ? (
              <Details key={current.name} query={current} onChange={refresh} />
            ) : (
              <Editor name="" sql="" onApplied={refresh} />
            )}
          </div>
        </div>
      )}
    </>
  )
}

function QueryList({ queries, current }: { queries: Watched[]; current: Watched | undefined }) {
  const [search, setSearch] = useState('')
  const found = queries.filter(({ name }) => name.includes(search))
  return (
    <nav class="card list" aria-label="Queries">
      {queries.length > 10 && <Search label="Find a query" value={search} onInput={setSearch} />}
      {found.slice(0, LISTED_QUERIES).map((query) => (
        <a
          key={`${query.host}\n${query.name}`}
          href={linkTo('queries', { name: query.name })}
          aria-current={query === current}
        >
          <b>{query.name}</b>
          <StatePill query={query} />
          <span class="quiet small">
            {query.host} · {rate(query.rateIn)} in · {rate(query.rateOut)} out
          </span>
        </a>
      ))}
      {found.length === 0 && <p class="empty">No queries.</p>}
      {found.length > LISTED_QUERIES && <p class="empty">and {count(found.length - LISTED_QUERIES)} more</p>}
    </nav>
  )
}

import { useState } from 'preact/hooks'
import type { Demands, ForestPage } from '../../protocol/inspection.js'
import { api } from './api.js'
import { clipped, count, counted } from './format.js'
import { useLoaded } from './loading.js'
import { linkTo, type ViewProps } from './location.js'
import { TYPING_MS } from './parts/code-box.js'
import { Highlighted } from './parts/highlight.js'
import { Icon } from './parts/icon.js'
import { Card, Choice, Failure, Heading, Pill, Search, Tile } from './parts/layout.js'

const PAGE_SIZES = [50, 250, 1000]
const SHOWN_CHARACTERS = 500
/** A level with no more than this many filters starts with each of them open. */
const OPEN_AT_FIRST = 8

export function SubscriptionsView({ broker: own, choices }: ViewProps) {
  const broker = choices.get('broker') ?? own
  const brokers = useLoaded(api.brokerNames, [], { everyMs: 5000 })
  const choose = (name: string) => location.assign(linkTo('subscriptions', { broker: name }))
  return (
    <>
      <Heading
        title="Subscriptions"
        about="A filter that another covers stays at its broker. Only those on top are announced."
      >
        <Choice label="Broker" value={broker} options={brokers.value ?? []} onChoose={choose} />
      </Heading>
      <Demanded key={broker} broker={broker} type={choices.get('type')} />
    </>
  )
}

function Demanded({ broker, type }: { broker: string; type: string | null }) {
  const { value, error } = useLoaded(() => api.demands(broker), [], { everyMs: 2000 })
  const current = value?.types.find((each) => each.type === type) ?? value?.types[0]
  return (
    <>
      <Failure error={error} />
      {value && !current && <p class="card empty">Nobody subscribes at {broker}.</p>}
      {value && current && (
        <div class="master-detail">
          <nav class="card list" aria-label="Types">
            {value.types.map((each) => (
              <a
                key={each.type}
                href={linkTo('subscriptions', { broker, type: each.type })}
                aria-current={each === current}
              >
                <b>{each.type}</b>
                <span class="quiet small">
                  {counted(each.filters, 'filter')}, {count(each.announced)} announced
                </span>
              </a>
            ))}
            {value.omitted > 0 && <p class="empty">and {counted(value.omitted, 'more type')}</p>}
          </nav>
          <Forest key={current.type} broker={broker} demand={current} />
        </div>
      )}
    </>
  )
}

function Forest({
  broker,
  demand: { type, filters, announced },
}: {
  broker: string
  demand: Demands['types'][number]
}) {
  const [containing, setContaining] = useState('')
  return (
    <div class="stack">
      <div class="tiles">
        <Tile label="Filters" value={count(filters)} note="of its clients, queries and leaves" />
        <Tile label="Announced" value={count(announced)} note="to its peers or its hub" />
        <Tile label="Kept at home" value={count(Math.max(0, filters - announced))} note="covered, merged or repeated" />
      </div>
      <Card
        title={`Covering forest of ${type}`}
        aside={<Search label="Find a filter" value={containing} onInput={setContaining} />}
      >
        <div class="forest">
          <Level key={containing} broker={broker} type={type} containing={containing} depth={0} />
        </div>
      </Card>
    </div>
  )
}

interface Place {
  broker: string
  type: string
  depth: number
}

function Level({ under, containing, ...place }: Place & { under?: string; containing?: string }) {
  const [size, setSize] = useState(0)
  const request = { type: place.type, under, containing, limit: PAGE_SIZES[size]! }
  // A search reads every filter, so it is not repeated.
  const timing = containing ? { afterMs: TYPING_MS } : { everyMs: place.depth === 0 ? 2000 : 5000 }
  const { value, error } = useLoaded(() => api.forest(place.broker, request), [size], timing)
  if (!value) return <Failure error={error} />
  if (value.filters.length === 0) return <p class="empty">{containing ? 'No filter has that text.' : 'None.'}</p>
  const isAnnounced = place.depth === 0 && !containing
  const startsOpen = place.depth < 2 && value.filters.length <= OPEN_AT_FIRST
  return (
    <ul>
      {value.filters.map((filter) => (
        <Branch key={filter.text} {...place} {...{ filter, isAnnounced, startsOpen }} />
      ))}
      {value.more && (
        <li class="more">
          {size + 1 < PAGE_SIZES.length ? (
            <button type="button" onClick={() => setSize(size + 1)}>
              Show more
            </button>
          ) : (
            <span class="quiet">There are more. Search to find one.</span>
          )}
        </li>
      )}
    </ul>
  )
}

interface BranchProps extends Place {
  filter: ForestPage['filters'][number]
  isAnnounced: boolean
  startsOpen: boolean
}

function Branch({ filter: { text, holders, hidesOthers }, isAnnounced, startsOpen, ...place }: BranchProps) {
  const [isOpen, setOpen] = useState(startsOpen)
  const line = (
    <>
      {hidesOthers ? <Icon name="chevron" /> : <i class="icon" />}
      <code>
        {text.trim() ? (
          <Highlighted text={clipped(text, SHOWN_CHARACTERS)} as="sql" />
        ) : (
          <i class="quiet">every event</i>
        )}
      </code>
      {holders > 1 && <Pill tone="plain">× {count(holders)}</Pill>}
      {holders === 0 && <Pill tone="plain">merged</Pill>}
      {isAnnounced && <Pill tone="good">announced</Pill>}
    </>
  )
  return (
    <li>
      {hidesOthers ? (
        <button type="button" class="branch plain" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
          {line}
        </button>
      ) : (
        <div class="branch">{line}</div>
      )}
      {hidesOthers && isOpen && <Level {...place} under={text} depth={place.depth + 1} />}
    </li>
  )
}

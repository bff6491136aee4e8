import { useMemo, useState } from 'preact/hooks'
import { api } from '../api.js'
import { bytes, count, counted, rate, UNKNOWN } from '../format.js'
import { useLoaded } from '../loading.js'
import { linkTo, type ViewProps } from '../location.js'
import { Card, Failure, Heading, Notice, Pill, Tile } from '../parts/layout.js'
import { type Column, Table } from '../parts/table.js'
import { sum } from '../rates.js'
import { Graph, toneOf } from './graph.js'
import { type Broker, type Link, type Network, NetworkWatch } from './model.js'

const LINK_STATES = { good: 'up', warn: 'catching up', bad: 'down' }
const WORST_FIRST = ['bad', 'warn', 'good']
const LINKS_LISTED = 300

const LINK_COLUMNS: Column<Link>[] = [
  { title: 'Link', cell: ({ from, to }) => <b>{`${from} – ${to}`}</b> },
  {
    title: 'State',
    cell: (link) => (
      <>
        <Pill tone={toneOf(link)}>{LINK_STATES[toneOf(link)]}</Pill>
        {link.error && <p class="quiet small wrapped">{link.error}</p>}
      </>
    ),
  },
  { title: 'Events →', isNumber: true, cell: ({ forth }) => rate(forth) },
  { title: 'Events ←', isNumber: true, cell: ({ back }) => rate(back) },
  { title: 'Traffic', isNumber: true, cell: (link) => (link.bytes === undefined ? UNKNOWN : `${bytes(link.bytes)}/s`) },
  { title: 'Backlog', isNumber: true, cell: ({ backlog }) => count(backlog) },
]

const BROKER_COLUMNS: Column<Broker>[] = [
  {
    title: 'Broker',
    cell: ({ name, report }) => (report ? <a href={linkTo('subscriptions', { broker: name })}>{name}</a> : name),
  },
  { title: 'Published', isNumber: true, cell: ({ published }) => rate(published) },
  { title: 'Clients', isNumber: true, cell: ({ report }) => count(report?.clients) },
  { title: 'Subscriptions', isNumber: true, cell: ({ report }) => count(report?.subscriptions) },
  { title: 'Queries', isNumber: true, cell: ({ report }) => count(report?.queries) },
]

export function NetworkView({ broker }: ViewProps) {
  const watch = useMemo(() => new NetworkWatch(), [])
  const { value, error } = useLoaded(async () => watch.see(await api.overlay()), [], { everyMs: 1000 })
  return (
    <>
      <Heading
        title="Network"
        about="Every broker and link. An event crosses a link only if someone beyond it wants it."
      />
      <Failure error={error} />
      {value && <Overview network={value} own={broker} />}
    </>
  )
}

function Overview({ network, own }: { network: Network; own: string }) {
  const [picked, setPicked] = useState<string>()
  const chosen = network.brokers.find(({ name }) => name === picked)?.name
  const links = network.links
    .filter(({ from, to }) => chosen === undefined || from === chosen || to === chosen)
    .sort((a, b) => WORST_FIRST.indexOf(toneOf(a)) - WORST_FIRST.indexOf(toneOf(b)))
  return (
    <>
      <Totals network={network} />
      {network.omitted > 0 && <Notice tone="plain">{counted(network.omitted, 'further broker')} left out.</Notice>}
      <Card title="Overlay" aside={<span class="quiet small">Choose a broker to pick out its links</span>}>
        <Graph
          network={network}
          own={own}
          chosen={chosen}
          onChoose={(name) => setPicked(name === chosen ? undefined : name)}
        />
      </Card>
      <div class="pair">
        <Card title={chosen === undefined ? 'Links' : `Links of ${chosen}`}>
          <Table
            columns={LINK_COLUMNS}
            rows={links.slice(0, LINKS_LISTED)}
            empty="No links. Start another broker with --peer or --hub."
          />
        </Card>
        <Card title="Brokers">
          <Table columns={BROKER_COLUMNS} rows={network.brokers} empty="" />
        </Card>
      </div>
    </>
  )
}

function Totals({ network: { brokers, links, published, carried } }: { network: Network }) {
  const lost = brokers.filter(({ reachable }) => !reachable).length
  const down = links.filter(({ up }) => !up).length
  const backlog = sum(links.map((link) => link.backlog)) ?? 0
  return (
    <div class="tiles">
      <Tile
        label="Brokers in reach"
        value={`${brokers.length - lost} of ${brokers.length}`}
        tone={lost > 0 ? 'bad' : 'plain'}
      />
      <Tile label="Links up" value={`${links.length - down} of ${links.length}`} tone={down > 0 ? 'bad' : 'plain'} />
      <Tile label="Published" value={rate(published.at(-1))}>
        <Sparkline values={published} />
      </Tile>
      <Tile label="Across links" value={rate(carried.at(-1))}>
        <Sparkline values={carried} />
      </Tile>
      <Tile label="Backlog" value={count(backlog)} tone={backlog > 0 ? 'warn' : 'plain'} />
    </div>
  )
}

function Sparkline({ values }: { values: readonly number[] }) {
  if (values.length < 2) return null
  const most = Math.max(...values, 1)
  const line = values.map((value, at) => `${(100 * at) / (values.length - 1)},${29 - (26 * value) / most}`).join(' ')
  return (
    <svg class="sparkline" viewBox="0 0 100 30" preserveAspectRatio="none" aria-hidden="true">
      <polygon points={`0,30 ${line} 100,30`} />
      <polyline points={line} />
    </svg>
  )
}

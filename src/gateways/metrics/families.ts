import type { BrokerNode } from '../../broker-node/broker-node.js'
import { type Arrear, eventsIn, oldestAgeMs } from '../../broker-node/inspection/arrears.js'
import type { CaptureInfo, SinkInfo } from '../../protocol/connectors.js'
import type { DurableInfo } from '../../protocol/durables.js'
import type { QueryInfo } from '../../protocol/queries.js'
import type { LinkStatus, Status, StoreStatus } from '../../protocol/status.js'
import type { Feed } from '../../routing/feed.js'
import { type Maker, Subscriber } from '../../routing/recipient.js'
import type { Router } from '../../routing/router.js'
import { by, counter, type Family, gauge, histogram, mostOf, type Sample, sumOf } from './family.js'

export function trafficFamilies({ system: { meters }, sessions, log }: BrokerNode, status: Status): Family[] {
  const refusals = Object.entries(meters.refusals).flatMap(([act, tally]) => by('reason', tally, { act }))
  const brokers = Object.entries({ reachable: status.brokers.length, unreachable: status.unreachable.length })
  return [
    counter('events_stored_total', 'Events stored in this log, with results and $sys events.', meters.eventsStored),
    counter('events_repeated_total', 'Events acknowledged and not stored, as repeats.', meters.eventsRepeated),
    counter('events_delivered_total', 'Events sent to clients, once for each subscription.', meters.eventsDelivered),
    histogram('publish_latency_seconds', 'From receiving an event to acknowledging it.', meters.publishLatencies),
    histogram(
      'delivery_latency_seconds',
      'From the stamp at its origin to a live subscriber.',
      meters.deliveryLatencies,
    ),
    counter('refusals_total', 'What was refused, by error code. Publishes count events.', refusals),
    counter('grant_refusals_total', 'Refusals under a grant, or for want of one.', by('reason', meters.grantRefusals)),
    counter('gaps_total', 'Times that readers were told of missed events.', by('reason', meters.gaps)),
    counter('dead_letters_total', 'Events that durable subscriptions and sinks gave up.', meters.deadLetters),
    counter('query_rows_in_total', 'Rows that queries have read.', meters.queryRowsIn),
    counter('query_rows_out_total', 'Results that queries have published.', meters.queryRowsOut),
    counter('query_rows_rejected_total', 'Rows that queries have rejected.', by('reason', meters.rejectedRows)),
    gauge('clients', 'Connected clients, with those of the gateways.', sessions.size),
    gauge('subscriptions', 'Subscriptions, with those of queries and durable ones.', status.subscriptions),
    gauge('filters_announced', 'Filters asked of the peers or the hub.', status.announced),
    gauge('brokers', 'Brokers known, this one too.', by('state', brokers)),
    gauge('log_bytes', 'The size of the retained events.', log.footprintBytes),
    gauge('log_pending_bytes', 'What is waiting for the disk.', log.pendingBytes),
    ...(status.store ? storeFamilies(status.store) : []),
  ]
}

function storeFamilies({ replication, standbys }: StoreStatus): Family[] {
  return [
    gauge('standby', 'Whether the broker is standing by.', 0),
    gauge('standbys', 'Brokers that stand by for this one.', standbys.length),
    gauge('store_synchronous', 'Whether the database replicates synchronously.', Number(replication === 'synchronous')),
    gauge('store_waiting', 'Whether commits wait for want of a replica.', Number(replication === 'waiting')),
  ]
}

export async function linkFamilies(node: BrokerNode, links: LinkStatus[]): Promise<Family[]> {
  const { router } = node
  const arrears = node.links.arrears()
  const ageMsOf = ({ name }: LinkStatus) =>
    oldestAgeMs(router, arrears.get(router.switchboard.adjacencies.get(name)) ?? [])
  const agesMs = await Promise.all(links.map(ageMsOf))
  const each = (of: (link: LinkStatus, at: number) => number, others = {}): Sample[] =>
    by(
      'link',
      links.map((link, at) => [link.name, of(link, at)] as const),
      others,
    )
  const bothWays = (received: 'eventsIn' | 'bytesIn', sent: 'eventsOut' | 'bytesOut'): Sample[] => [
    ...each((link) => link[received], { direction: 'in' }),
    ...each((link) => link[sent], { direction: 'out' }),
  ]
  return [
    gauge(
      'link_up',
      'Whether the link is up.',
      each(({ up }) => Number(up)),
    ),
    counter('link_events_total', 'Events that crossed the link.', bothWays('eventsIn', 'eventsOut')),
    counter('link_bytes_total', 'Bytes that crossed the link, before encryption.', bothWays('bytesIn', 'bytesOut')),
    gauge(
      'link_backlog_events',
      'Events, matching or not, still to be read for the link.',
      each(({ backlog }) => backlog),
    ),
    gauge(
      'link_backlog_age_seconds',
      'The age of the oldest of those.',
      each((_, at) => agesMs[at]! / 1000),
    ),
  ]
}

/** Of the readers that are being served from a log, the one that is furthest behind stands for its kind. */
export async function consumerFamilies(router: Router): Promise<Family[]> {
  const feeds: Record<Maker['kind'], Feed[]> = { subscription: [], durable: [], query: [] }
  for (const tap of router.taps.values())
    for (const feed of tap.feeds) if (feed.recipient instanceof Subscriber) feeds[feed.recipient.maker.kind].push(feed)
  const each = async (of: (feeds: Feed[]) => number | Promise<number>): Promise<Sample[]> =>
    by('kind', await Promise.all(Object.entries(feeds).map(async ([kind, own]) => [kind, await of(own)] as const)))
  const [behind, events, ages] = await Promise.all([
    each((own) => new Set(own.filter((feed) => eventsIn(feed) > 0).map(({ recipient }) => recipient)).size),
    each((own) => mostOf<Arrear>(own, eventsIn)),
    each(async (own) => (await oldestAgeMs(router, own)) / 1000),
  ])
  return [
    gauge('consumers_behind', 'Readers that are being served from a log.', behind),
    gauge('consumer_backlog_events', 'The most events, matching or not, that one has yet to pass in a log.', events),
    gauge('consumer_backlog_age_seconds', 'The age of the oldest event that one has yet to pass.', ages),
  ]
}

const byState = (items: { state: string }[], states = ['running', 'paused']): Sample[] =>
  by(
    'state',
    states.map((state) => [state, items.filter((item) => item.state === state).length] as const),
  )

export function durableFamilies(durables: DurableInfo[]): Family[] {
  return [
    gauge('durables', 'Durable subscriptions and groups kept here.', byState(durables)),
    gauge(
      'durable_lag_events',
      'Their matching events not yet acknowledged.',
      sumOf(durables, ({ lag }) => lag),
    ),
    gauge(
      'durable_lag_max_events',
      'The most of those that one has.',
      mostOf(durables, ({ lag }) => lag),
    ),
    gauge(
      'durable_unacknowledged_events',
      'Those that members hold.',
      sumOf(durables, (each) => each.unacknowledged),
    ),
  ]
}

export function connectorFamilies(captures: CaptureInfo[], sinks: SinkInfo[]): Family[] {
  const states = ['starting', 'running', 'failing']
  return [
    gauge('captures', 'Captures kept here.', byState(captures, [...states, 'snapshot'])),
    counter(
      'capture_events_total',
      'Events that they have published.',
      sumOf(captures, ({ published = 0 }) => published),
    ),
    gauge(
      'capture_lag_max_bytes',
      "The most of a database's log that one has yet to pass.",
      mostOf(captures, ({ lagBytes = 0 }) => lagBytes),
    ),
    gauge('sinks', 'Sinks kept here.', byState(sinks, states)),
    counter(
      'sink_events_total',
      'Events that they have written.',
      sumOf(sinks, ({ written = 0 }) => written),
    ),
    gauge(
      'sink_lag_max_events',
      'The most matching events that one has yet to write.',
      mostOf(sinks, ({ lag = 0 }) => lag),
    ),
  ]
}

export function queryFamilies(queries: QueryInfo[]): Family[] {
  const waits = queries.flatMap(({ waitingFor }) => waitingFor)
  return [
    gauge('queries', 'Queries and tables whose names are kept here.', byState(queries.filter(({ partOf }) => !partOf))),
    gauge(
      'query_parts',
      'Parts of placed or split queries that run here.',
      byState(queries.filter(({ partOf }) => partOf)),
    ),
    gauge(
      'query_lag_seconds',
      'The furthest that a log holds one back.',
      mostOf(waits, (wait) => wait.behindMs) / 1000,
    ),
    gauge(
      'query_state_keys',
      'Keys in their state.',
      sumOf(queries, ({ stateKeys }) => stateKeys),
    ),
    gauge(
      'query_state_bytes',
      'The size of their state.',
      sumOf(queries, ({ stateBytes }) => stateBytes),
    ),
    gauge(
      'query_state_max_bytes',
      'The size of the largest.',
      mostOf(queries, ({ stateBytes }) => stateBytes),
    ),
  ]
}

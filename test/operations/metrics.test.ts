import { expect, test } from 'vitest'
import { ask, dial, eventually, newNetwork, serve } from '../gateways/http-harness.js'
import { simulate } from '../simulator/simulation.js'

/** The broker's own series, by name and labels. */
async function scrape(broker, headers = {}) {
  const response = await fetch(`${broker.httpUrl}/metrics`, { headers })
  expect(response.headers.get('content-type')).toContain('text/plain; version=0.0.4')
  const series = (await response.text()).matchAll(/^covercast_(.*) (\S+)$/gm)
  return Object.fromEntries([...series].map(([, name, value]) => [name, Number(value)]))
}
const shows = (broker, series) => eventually(async () => expect(await scrape(broker)).toMatchObject(series))
const publishAll = (client, type, data) => Promise.all(data.map((each) => client.publish(type, each)))

test('traffic, latency and refusals are counted from the start', async () => {
  const a = await serve({ name: 'a' })
  const b = await serve({ name: 'b', peers: [a.address] })
  const [publisher, subscriber] = [await dial(a), await dial(b)]
  await subscriber.subscribe('t', '$data > 1')
  await publishAll(publisher, 't', [1, 2, 3])
  await Promise.allSettled([
    publisher.publish('t', 0, { id: 'x' }),
    publisher.publish('t', 0, { id: 'x' }),
    publisher.publishJson('t', '{'),
    publisher.publish('$t', 1),
    publisher.queries.show('none'),
    fetch(`${a.httpUrl}/none`),
  ])
  expect(await scrape(a)).toMatchObject({
    events_stored_total: (await publisher.status()).position,
    events_repeated_total: 1,
    publish_latency_seconds_count: 5,
    'publish_latency_seconds_bucket{le="+Inf"}': 5,
    'refusals_total{act="publish",reason="bad_event"}': 1,
    'refusals_total{act="publish",reason="bad_type"}': 1,
    'refusals_total{act="request",reason="not_found"}': 1,
    'refusals_total{act="http",reason="not_found"}': 1,
    'link_up{link="b"}': 1,
    'link_events_total{direction="out",link="b"}': 2,
  })
  await shows(b, { events_delivered_total: 2, delivery_latency_seconds_count: 2, subscriptions: 1 })
})

test('lag, state and rejected rows are shown, and no series is named after what users make', async () => {
  const broker = await serve()
  const client = await dial(broker)
  const work = async (name) => {
    await client.queries.apply(
      `CREATE QUERY q${name} AS SELECT count(*) AS n FROM TUMBLE(${name}, ts, 1 HOUR) GROUP BY window_start`,
    )
    await (await client.subscribe(name, 'v > 0', { durable: name })).close()
    await publishAll(client, name, [{ v: 1, ts: Date.now() }, { v: 1 }, { v: 0, ts: Date.now() + 1e9 }])
  }
  await work('t0')
  await shows(broker, {
    durable_lag_events: 2,
    query_rows_in_total: 3,
    query_state_keys: 1,
    'query_rows_rejected_total{reason="no_time"}': 1,
    'query_rows_rejected_total{reason="future"}': 1,
  })
  const before = Object.keys(await scrape(broker))
  for (const name of ['t1', 't2']) await work(name)
  await client.queries.pause('qt1')
  await client.queries.remove('qt2')
  await shows(broker, {
    durable_lag_events: 6,
    durable_lag_max_events: 2,
    query_rows_in_total: 9,
    'queries{state="paused"}': 1,
  })
  expect(Object.keys(await scrape(broker))).toEqual(before)
})

test('a subscriber that stops reading, and a link that is cut, each show a backlog and its age', async () => {
  const hub = await serve({ name: 'hub' })
  const site = await serve({ name: 'site', hub: hub.address })
  const client = await dial(site)
  await (await dial(hub)).subscribe('t')
  await client.publish('t', 0)
  await shows(hub, { events_delivered_total: 1 })
  await hub.stop()
  await shows(site, { 'link_up{link="hub"}': 0 })
  await client.subscribe('t')
  for (let n = 0; n < 12; n++) await client.publish('t', 'x'.repeat(1e6))
  await eventually(async () => {
    const series = await scrape(site)
    expect(series['link_backlog_events{link="hub"}']).toBeGreaterThanOrEqual(12)
    expect(series['link_backlog_age_seconds{link="hub"}']).toBeGreaterThan(0)
    expect(series['consumers_behind{kind="subscription"}']).toBe(1)
    expect(series['consumer_backlog_age_seconds{kind="subscription"}']).toBeGreaterThan(0)
  })
})

test('in a network the probes are open, and the metrics take a token that may see the network', async () => {
  const net = await newNetwork()
  const broker = await serve({ join: await net.invite('broker', 'a') })
  const bearer = async (name, type) => ({
    authorization: `Bearer ${await net.token(name, { rights: { subscribe: [{ type, filter: '' }] } })}`,
  })
  const statusOf = async (path, headers) => (await ask(broker, path, { headers })).status
  expect([await statusOf('/healthz'), await statusOf('/readyz'), await statusOf('/metrics')]).toEqual([200, 200, 401])
  expect(await statusOf('/metrics', await bearer('pump', 't'))).toBe(403)
  expect(await scrape(broker, await bearer('prometheus', '$sys.link'))).toMatchObject({
    'refusals_total{act="connect",reason="no_grant"}': 1,
    'grant_refusals_total{reason="forbidden"}': 1,
  })
})

test('a full disk is counted, and the broker is not ready until it stores again or the failure is old', async () => {
  const net = await simulate('a')
  const { system } = net.a.node
  const fail = async () => {
    net.a.disk.full = true
    await expect(net.a.publish('t', 1)).rejects.toMatchObject({ code: 'disk_full' })
    expect(system.isFailingToStore).toBe(true)
    net.a.disk.full = false
  }
  await fail()
  await net.a.publish('t', 1)
  expect(system.isFailingToStore).toBe(false)
  await fail()
  await net.advance(10_000)
  expect([system.isFailingToStore, system.meters.refusals.publish.get('disk_full')]).toEqual([false, 2])
})

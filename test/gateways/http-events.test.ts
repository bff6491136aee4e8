import { once } from 'node:events'
import { get } from 'node:http'
import { gzipSync } from 'node:zlib'
import { CloudEvent, HTTP } from 'cloudevents'
import { expect, test } from 'vitest'
import { later } from '../runner/cleanups.js'
import { ask, dial, eventually, newNetwork, post, serve, stream } from './http-harness.js'

const LINES = 'application/x-ndjson'
const ODD = '{ "n": 1.50, "big":12345678901234567890, "é":"\\u00e9" }'

async function stored(broker, type, count) {
  const events = []
  for await (const event of await (await dial(broker)).subscribe(type, '', { since: 'start' }))
    if (events.push(event) === count) return events
}

test('an event reaches a stream at another broker byte for byte, if it matches', async () => {
  const a = await serve()
  const b = await serve({ peers: [a.address] })
  const reader = await stream(b, `/v1/events/t,u?filter=${encodeURIComponent('n > 1')}`)
  for (const body of ['{"n":1}', ODD, '{\n "n": 2\n}'])
    expect(await post(a, '/v1/events/t', body)).toEqual({ status: 200, body: { stored: 1, refused: 0, refusals: [] } })
  await eventually(() => expect(reader.data()).toEqual([ODD, '{\n "n": 2\n}']))
})

test.each([
  ['plain', (bytes) => bytes, {}],
  ['gzipped', gzipSync, { 'content-encoding': 'gzip' }],
])('a bad line is refused alone, with its number and reason (%s)', async (_, pack, headers) => {
  const broker = await serve()
  const body = Buffer.concat([
    Buffer.from(`\uFEFF${ODD}\r\n{"v":\n\n{"v":nan}\n"`),
    Buffer.of(0xff),
    Buffer.from(`"\n"${'x'.repeat(9e6)}"\n{"v":5}`),
  ])
  const answer = await post(broker, '/v1/events/t?subject=s', pack(body), LINES, headers)
  expect(answer).toMatchObject({ status: 422, body: { stored: 2, refused: 4 } })
  expect(answer.body.refusals.map(({ line, reason }) => `${line} ${reason.match(/JSON|UTF-8|limit/)}`)).toEqual([
    '2 JSON',
    '4 JSON',
    '5 UTF-8',
    '6 limit',
  ])
  expect(await stored(broker, 't', 2)).toMatchObject([{ json: ODD, subject: 's' }, { json: '{"v":5}' }])
})

test.each(['application/x-www-form-urlencoded', 'application/json', 'application/octet-stream'])(
  'JSON Lines are told from one value that spans lines, when sent as %s',
  async (type) => {
    const broker = await serve()
    const lines = await post(broker, '/v1/events/t', '\uFEFF\n{"v":1}\r\n{bad\n{"v":2}\n', type)
    expect(lines.body).toMatchObject({ stored: 2, refusals: [{ line: 3 }] })
    expect((await post(broker, '/v1/events/t', '[\n3,\n4\n', type)).body).toMatchObject({ stored: 0, refused: 1 })
    for (const body of ['[\n5\n]\n', '6\n']) await post(broker, '/v1/events/t', body, type)
    expect((await stored(broker, 't', 4)).map(({ data }) => data)).toEqual([{ v: 1 }, { v: 2 }, [5], 6])
  },
)

test("curl's own content type does for a CloudEvent's JSON, and for a query's", async () => {
  const broker = await serve()
  const form = 'application/x-www-form-urlencoded'
  for (const [id, body] of ['{"v":1}', 'v=2'].entries())
    await post(broker, '/v1/events', body, form, {
      'ce-specversion': '1.0',
      'ce-id': id,
      'ce-source': '/',
      'ce-type': 't',
    })
  expect((await stored(broker, 't', 2)).map(({ data }) => data)).toEqual([{ v: 1 }, 'v=2'])
  expect((await post(broker, '/v1/queries', '{"sql":"CREATE QUERY q AS SELECT * FROM t"}', form)).status).toBe(200)
  expect((await post(broker, '/v1/queries/q/pause', '')).status).toBe(204)
})

test('JSON Lines that are sent again under their id are stored once', async () => {
  const broker = await serve()
  for (const id of ['x', 'x', 'y']) await post(broker, `/v1/events/t?id=${id}`, '1\n1\n', LINES)
  expect((await stored(broker, 't', 4)).map(({ id }) => id)).toEqual(['x:1', 'x:2', 'y:1', 'y:2'])
})

test('CloudEvents are taken in all three modes, and an id repeats only within its source', async () => {
  const broker = await serve()
  const attributes = { type: 'ce', id: '1', subject: 'pump 7', time: '2020-01-02T03:04:05.000Z', site: 'north' }
  for (const [mode, source] of [
    [HTTP.binary, '/a'],
    [HTTP.structured, '/a'],
    [HTTP.structured, '/b'],
  ]) {
    const message = mode(new CloudEvent({ ...attributes, source, data: { source } }))
    expect((await ask(broker, '/v1/events', { method: 'POST', ...message })).status).toBe(200)
  }
  const head = '"specversion":"1.0","type":"other","source":"/c"'
  const batch = `[{${head},"data" : ${ODD} ,"id":"2"}, {${head}}, 7, {${head},"id":"3","data_base64":"/w=="}]`
  const { body } = await post(broker, '/v1/events/ce', batch, 'application/cloudevents-batch+json')
  expect(body).toMatchObject({ stored: 2, refusals: [{ line: 2, reason: expect.stringContaining('id') }, { line: 3 }] })
  const { site, type, ...envelope } = attributes
  expect(await stored(broker, 'ce', 4)).toMatchObject([
    { ...envelope, data: { source: '/a' }, cloudEvent: { source: '/a', site } },
    { ...envelope, data: { source: '/b' } },
    { json: ODD, cloudEvent: { type: 'other' } },
    { data: '/w==', encoding: 'base64' },
  ])
})

test('mistakes are answered with their cause', async () => {
  const broker = await serve()
  for (const [answer, status, cause] of [
    [ask(broker, '/v1/events/t?filter=a>'), 400, 'column'],
    [ask(broker, '/v1/events/t?filtre=a'), 400, 'filtre'],
    [ask(broker, '/v1/events/t', { headers: { 'last-event-id': 'x' } }), 400, 'not a cursor'],
    [ask(broker, '/v1/queries/none'), 404, 'none'],
    [ask(broker, '/v1/nothing'), 404, 'openapi'],
    [post(broker, '/v1/events/t', 'a,b', 'text/csv'), 415, 'ndjson'],
    [post(broker, '/v1/events/t', ''), 422, 'JSON'],
    [post(broker, '/v1/events/$sys.link', '1'), 422, 'reserved'],
    [post(broker, '/v1/events/t?time=soon', '1'), 422, 'not a date'],
    [post(broker, '/v1/events/t', '1', undefined, { 'content-encoding': 'gzip' }), 400, 'cannot be read'],
    [post(broker, '/v1/events/t', Buffer.alloc(33 * 2 ** 20)), 413, 'JSON Lines'],
  ]) {
    const { body, ...rest } = await answer
    expect([rest.status, JSON.stringify(body)]).toEqual([status, expect.stringContaining(cause)])
  }
})

test('a publish outside the rights of its token is forbidden', async () => {
  const net = await newNetwork()
  const broker = await serve({ join: await net.invite('broker', 'a') })
  const token = await net.token('pump', { rights: { publish: [{ type: 't', filter: 'pump = 7' }] } })
  const send = (body) => post(broker, '/v1/events/t', body, undefined, { authorization: `Bearer ${token}` })
  expect([(await send('{"pump":7}')).status, (await send('{"pump":8}')).status]).toEqual([200, 403])
})

test('a stream goes on from any event, at any broker, with no gap or repeat', async () => {
  const a = await serve({ name: 'a,é' })
  const b = await serve({ peers: [a.address] })
  const first = await stream(a, '/v1/events/t')
  await eventually(() => expect(first.text()).toContain('id: '))
  first.close()
  let id = first.text().match(/id: (.*)/)[1]
  // One of the logs begins only now, and so is in no cursor yet.
  const c = await serve({ peers: [b.address] })
  const brokers = [a, b, c]
  const sent = brokers.map((_, at) => Array.from({ length: 20 }, (_, n) => `${at * 100 + n}`))
  await Promise.all(brokers.map((broker, at) => post(broker, '/v1/events/t', sent[at].join('\n'), LINES)))
  const got = []
  for (let turn = 0; got.length < 60; turn++) {
    const reader = await stream(brokers[turn % 3], '/v1/events/t?limit=6', { 'last-event-id': id })
    await reader.ended
    got.push(...reader.data())
    id = reader.events.at(-1).id
  }
  expect(sent.map((own) => got.filter((value) => own.includes(value)))).toEqual(sent)
})

test('a stream that goes on from a place which the log does not have is told of the gap, once', async () => {
  const broker = await serve()
  await post(broker, '/v1/events/t', '1')
  const first = await stream(broker, '/v1/events/t?since=start&limit=1')
  await first.ended
  // As if it had read further in a log that was then restored from a backup.
  const ahead = first.events[0].id.replace(/\.\w+:\d+$/, '.other:99')
  const reader = await stream(broker, '/v1/events/t?limit=1', { 'last-event-id': ahead })
  await reader.ended
  expect(reader.events).toMatchObject([{ event: 'gap', data: expect.stringContaining('"to":99') }, { data: '1' }])
  await post(broker, '/v1/events/t', '2')
  const rest = await stream(broker, '/v1/events/t?limit=1', { 'last-event-id': reader.events[1].id })
  await rest.ended
  expect(rest.data()).toEqual(['2'])
})

test("a subscription's cursor is as of the last event read, even once it is closed", async () => {
  const broker = await serve()
  const client = await dial(broker)
  const whole = await client.subscribe('t')
  await Promise.all([1, 2, 3].map((n) => client.publish('t', n)))
  await client.publish('t', 4)
  let subscription = whole
  const got = []
  while (got.length < 4) {
    for await (const { data } of subscription) if (got.push(data)) break
    subscription = await client.subscribe('t', '', { cursor: subscription.cursor() })
  }
  await client.publish('t', 5)
  for await (const { data } of subscription) if (got.push(data)) break
  expect(got).toEqual([1, 2, 3, 4, 5])
})

test('a reader that stalls leaves its backlog in the log, and later gets all of it', async () => {
  const broker = await serve()
  const [response] = await once(get(`${broker.httpUrl}/v1/events/t?limit=200`, { agent: false }), 'response')
  later(() => response.destroy())
  const client = await dial(broker)
  const pad = 'x'.repeat(100_000)
  await Promise.all(Array.from({ length: 200 }, (_, n) => client.publish('t', { n, pad })))
  const sockets = process._getActiveHandles().filter((handle) => handle.remotePort === response.socket.localPort)
  expect(sockets).toHaveLength(1)
  expect(sockets[0].writableLength).toBeLessThan(500_000)
  const text = Buffer.concat(await response.toArray()).toString()
  expect([...text.matchAll(/"n":(\d+)/g)].map(([, n]) => Number(n))).toEqual([...Array(200).keys()])
})

test('queries, tables and fields are served', async () => {
  const broker = await serve()
  const sql = 'CREATE TABLE latest KEY (k) AS SELECT * FROM t'
  expect((await post(broker, '/v1/queries?dryRun', sql, 'text/plain')).body[0].plan).toBeDefined()
  expect((await ask(broker, '/v1/queries')).body).toEqual([])
  expect((await post(broker, '/v1/queries', JSON.stringify({ sql }))).body).toMatchObject([{ action: 'created' }])
  const changes = await stream(broker, '/v1/tables/latest/changes?filter=k=2&limit=1')
  await post(broker, '/v1/events/t', '{"k":1,"v":[{"a b":1},{"a b":2}]}\n{"k":2,"v":null}', LINES)
  expect((await ask(broker, '/v1/tables/latest?filter=k=2')).body).toEqual([{ k: 2, v: null }])
  await changes.ended
  expect(changes.data()).toEqual(['{"k":2,"v":null}'])
  expect((await ask(await serve({ hub: broker.address }), '/v1/fields/t')).body.fields).toEqual([
    { path: 'k', kinds: { number: 2 } },
    { path: 'v', kinds: { array: 1, null: 1 } },
    { path: 'v[0]', kinds: { object: 1 } },
    { path: 'v[0]."a b"', kinds: { number: 1 } },
  ])
  expect((await ask(broker, '/v1/queries/latest/pause', { method: 'POST' })).status).toBe(204)
  expect((await ask(broker, '/v1/queries/latest')).body.state).toBe('paused')
  expect((await ask(broker, '/v1/queries/latest', { method: 'DELETE' })).status).toBe(204)
})

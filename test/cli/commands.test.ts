import { existsSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { beforeAll, describe, expect, test } from 'vitest'
import { covercast, eventually, type Served, serve } from './command.js'
import { newFolder, saved } from './scratch.js'

const failure = (message) => ({ status: 1, stdout: '', stderr: expect.stringMatching(message) })

describe.concurrent('with a broker', () => {
  let broker: Served
  beforeAll(async () => {
    broker = await serve('--memory', '--name', 'one')
  })
  const replay = (type, count, ...flags) =>
    broker.run(['sub', type, '--since', 'start', '--count', `${count}`, ...flags])

  test('malformed lines are refused alone, and the rest arrive byte for byte', async () => {
    const { stderr, status } = await broker.run(
      ['pub', 'mixed'],
      '{"v": 2.0}\n{"v":\n{"v":nan}\n{"v":12345678901234567890}\n',
    )
    expect(stderr).toMatch(/line 2: .*JSON.*\n.*line 3: .*JSON.*\nPublished 2 events.\n2 rows could not/)
    expect(status).toBe(1)
    expect((await replay('mixed', 2)).stdout).toBe('{"v": 2.0}\n{"v":12345678901234567890}\n')
  })

  test('a wrong --time is reported in a few lines, however long the file', async () => {
    const { stderr } = await broker.run([
      'pub',
      'dated',
      '-f',
      saved('t.csv', `Date,v\n${'2024-01-01,1\n'.repeat(500)}`),
      '--time',
      'date',
    ])
    expect(stderr).toMatch(/^(.*did you mean "Date"\?\n){5}.*lines 7 to 501: likewise\nPublished 0 events.\n500 rows/)
  })

  test('text in any script is printed as it was published, sealed or not', async () => {
    const keys = `${saved('keys', '')}.json`
    const line = '{"town":"Zürich","note":"東京 😀"}\n'
    await broker.run(['keys', 'init', keys, '--seal', 'sealed=note'])
    await Promise.all([broker.run(['pub', 'towns'], line), broker.run(['pub', 'sealed', '--keys', keys], line)])
    const printed = await Promise.all([replay('towns', 1), replay('sealed', 1, '--keys', keys)])
    expect(printed.map(({ stdout }) => stdout)).toEqual([line, line])
  })

  test('a query on a misspelt field or type is applied, with a warning', async () => {
    await broker.use((client) => client.publish('ovens', { celcius: 91 }))
    const sql = `CREATE QUERY burning AS SELECT * FROM ovens ALERT (RAISE WHEN celsius > 80);
      CREATE QUERY baking AS SELECT * FROM ovns`
    const { stderr, status } = await broker.run(['query', 'apply', sql])
    const warning = /burning reads ovens, where no event seen has the field celsius; did you mean celcius\?/
    expect(stderr).toMatch(warning)
    expect(stderr).toMatch('no event of the type ovns has been published; did you mean ovens?')
    expect(status).toBe(0)
    expect((await broker.run(['query', 'show', 'burning'])).stderr).toMatch(warning)
  })

  test('data over several lines is printed on one, with its envelope on request', async () => {
    await broker.run(['pub', 'pretty', '{\n  "at": "2024-01-31"\n}', '--subject', 'a/b', '--id', 'x1', '--time', 'at'])
    expect((await replay('pretty', 1, '--envelope')).rows).toEqual([
      {
        type: 'pretty',
        subject: 'a/b',
        id: 'x1',
        time: '2024-01-31T00:00:00.000Z',
        source: 'one',
        position: expect.any(Number),
        data: { at: '2024-01-31' },
      },
    ])
  })

  test('--time sorts a file, at a pace, and reports rows with no time', async () => {
    const file = saved('a.csv', 'Seen at;v\n31.01.2024 10:00:01;2\n;9\n31.01.2024 10:00:00;1,5\n')
    const flags = ['--time', 'Seen at', '--time-zone', 'Europe/Paris', '--speed', '20']
    expect(await broker.run(['pub', 'timed', '--file', file, ...flags])).toMatchObject(
      failure(/line 3: no value for "Seen at"/),
    )
    expect((await replay('timed', 2, '--envelope')).rows.map(({ time, data }) => [time, data.v])).toEqual([
      ['2024-01-31T09:00:00.000Z', 1.5],
      ['2024-01-31T09:00:01.000Z', 2],
    ])
  })

  test('standard input is published as it comes, and sub points out a misspelt field', async () => {
    const subscriber = await broker.sub('piped', 'price > 1 OR prise > 1')
    const publisher = broker.start(['pub', 'piped'])
    publisher.child.stdin.write('{"price":2}\n')
    await eventually(() => expect(subscriber.rows).toEqual([{ price: 2 }]))
    await subscriber.says(/prise; did you mean price/)
    expect(await publisher.stop('SIGINT')).toMatchObject(failure(/Published 1 event.\nStopped before the end/))
    expect((await subscriber.stop('SIGINT')).status).toBe(0)
  })

  test('a durable subscription goes on after what it has printed, and can be listed, moved and removed', async () => {
    const read = async (count) => (await broker.run(['sub', 'jobs', '--durable', 'worker', '-n', `${count}`])).rows
    await read(0)
    await broker.use((client) => Promise.all([1, 2, 3, 4].map((job) => client.publish('jobs', job))))
    expect(await read(2)).toEqual([1, 2])
    expect((await broker.run(['durable', 'ls'])).stdout).toMatch(/^worker +durable +one +running +0 +2 /m)
    expect(await read(1)).toEqual([3])
    const list = () => broker.use((client) => client.durables.list())
    await broker.run(['durable', 'seek', 'worker', 'start'])
    expect(await list()).toMatchObject([{ lag: 4 }])
    await broker.run(['durable', 'rm', 'worker'])
    expect(await list()).toEqual([])
  })

  test('--snapshot starts with the latest of each key', async () => {
    await broker.run(['pub', 'prices', '--subject-field', 's'], 's,p\na,1\nb,2\na,3\n')
    const { stdout } = await broker.run(['sub', 'prices', '--snapshot', '-n', '2', '--format', 'csv'])
    expect(stdout.trim().split('\n').sort()).toEqual(['a,3', 'b,2', 's,p'])
  })

  test('a request gets a reply, or fails where nobody listens', async () => {
    const replier = await broker.start(['reply', 'quote', '{"price":182}', '--filter', "s = 'IBM'"]).says(/subscribed/)
    expect((await broker.run(['request', 'quote', '{"s":"IBM"}'])).rows).toEqual([{ price: 182 }])
    expect(await broker.run(['request', 'quote', '{"s":"KO"}'])).toMatchObject(failure(/^.*quote.*\n$/))
    expect((await replier.stop()).rows).toEqual([{ s: 'IBM' }])
  })

  test('a wrong filter or query gets an error that points at the place', async () => {
    expect(await broker.run(['sub', 't', 'price > AND size < 5'])).toMatchObject(
      failure(/column 9: .*\n.*\n {10}\^\n$/),
    )
    expect(await broker.run(['query', 'apply', 'CREATE QUERY q AS SELECT v FRM t'])).toMatchObject(
      failure(/column \d+: .*\n.*\n +\^\n$/),
    )
  })

  test('a port in use gives one line', async () => {
    expect(await covercast(['serve', '--memory', '--listen', broker.address])).toMatchObject(failure(/^.*in use.*\n$/))
  })
})

describe.concurrent('serve', () => {
  test('takes its settings from a file, stops on a signal, and is then unreachable', async () => {
    const config = saved('covercast.yaml', 'name: from-file\ndataDir: data\nlog: silent\n')
    const broker = await serve('--config', config)
    expect(await broker.stop()).toMatchObject({
      status: 0,
      stderr: expect.stringMatching(
        `^Broker from-file is listening on ${broker.address}\nHTTP is at http://127.0.0.1:\\d+\n$`,
      ),
    })
    expect(existsSync(join(dirname(config), 'data'))).toBe(true)
    expect(await broker.run(['pub', 't', '1'])).toMatchObject(failure(new RegExp(`^.*${broker.address}.*\n$`)))
  })

  test('a backup of a running broker serves the same events', async () => {
    const [broker, copy] = [await serve(), newFolder()]
    await broker.use((client) => client.publish('t', 7))
    expect((await broker.run(['backup', copy])).status).toBe(0)
    await broker.stop()
    const restored = await serve('--data', copy)
    expect((await restored.run(['sub', 't', '--since', 'start', '-n', '1'])).rows).toEqual([7])
  })

  test.each([
    ['peer: [a]', /no "peer"; did you mean "peers"/],
    ['name: [a', /bad.yaml: .* at line \d/],
  ])('refuses the settings %j', async (yaml, message) => {
    expect(await covercast(['serve', '--config', saved('bad.yaml', yaml)])).toMatchObject(failure(message))
  })
})

describe.concurrent('explain', () => {
  test('says why an event does not match a filter', async () => {
    const { stdout } = await covercast(['explain', 'price > 10 AND size < 5', '--event', '{"price":11,"size":7}'])
    expect(stdout).toMatch(/size < 5.*7/s)
  })

  test("shows a query's pushdown", async () => {
    const { stdout } = await covercast(['explain', '-- big ones\nSELECT v FROM t WHERE v > 9'])
    expect(stdout).toContain('Subscribes to t where v > 9')
  })
})

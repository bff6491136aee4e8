import { readFileSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { expect } from 'vitest'
import { eventually } from '../cli/command.js'

const SECRET = `whsec_${btoa('a secret of at least 24 bytes')}`
const GRAMMAR = { notRun: 'it is a grammar' }
const UNTIL_LINKED = `until curl -s 127.0.0.1:7421/v1/status | grep -q '"up":true'; do sleep 0.05; done`
const TRADE = '{"symbol":"IBM","price":182}'

/**
 * What an example needs beyond the files in ./files, and what it must bring about: by page, and by an excerpt of the block.
 *
 * - `before`, `after`: commands to run around it. One before it may be a function of the terminal.
 * - `shows`: text that the page's commands must then have printed. A program that never ends is run until
 *   the first, unless it `stays` for a later example.
 * - `newUser`: it starts with no network or grant, whatever the page has made.
 * - `database`: SQL to run first, by database. Such a block, or one with a `postgres://` URL, runs in test/services.
 * - `invited`: the names of grants to make first.
 * - `check`: any further test, given the stage.
 * - `given`, `feed`, `flags`: for TypeScript, the names that it leaves undeclared, what to publish meanwhile, and Node's flags.
 * - `args`, `env`, `ready`: for Python, its arguments and variables, and what it prints once it serves.
 * - `outputOf`, `varying`: for a block of output, the command that prints it, and the parts that differ each time.
 * - `notRun`: why it cannot be run.
 */
export const scenes = {
  'README.md': {
    'npm test': { notRun: 'it runs these tests' },
    'covercast serve\n': { shows: [TRADE] },
    'query apply dips.sql': { shows: ['{"symbol":"IBM","top":182,"bottom":175}'] },
    'covercast run dips.sql': { shows: ['{"symbol":"KO","top":62,"bottom":60}'] },
    "subscribe('dips'": {
      feed: "for (const price of [100, 90, 95]) void feeder.publish('trades', { symbol: 'F', price })",
      shows: ["symbol: 'F', top: 100, bottom: 90"],
    },
    'invite broker b': { shows: ['{"site":"north","celsius":21}'], check: checkNetwork },
  },
  'docs/browsers.md': {
    "connect('ws://": {
      flags: '--conditions=browser --experimental-websocket',
      given: `if (!('navigator' in globalThis)) Object.assign(globalThis, { navigator: { userAgent: 'test' } })
        setInterval(() => fetch('http://127.0.0.1:7421/v1/events/trades', { method: 'POST', body: '${TRADE}' }), 50)`,
      shows: ['price: 182'],
    },
  },
  'docs/client.md': {
    "group: 'billing'": {
      given: "const bill = async (order: unknown) => console.log('billed', order)",
      feed: "void feeder.publish('orders', { customer: 7 })",
      shows: ['billed { customer: 7 }'],
    },
  },
  'docs/command-line.md': {
    'covercast reply': { shows: ['{"price":182}'] },
    'path            kinds': { before: ['covercast pub pumps --file pumps.jsonl'], outputOf: 'covercast fields pumps' },
  },
  'docs/configuration.md': {
    'Bad setting': {
      before: ["echo 'retention: { types: { prices: { compact_by: symbol } } }' > bad.yaml"],
      outputOf: 'covercast config check bad.yaml',
    },
  },
  'docs/console.md': { 'demo iot --watch': { check: checkDemo } },
  'docs/filters.md': { 'Filter error': { outputOf: 'covercast explain "price > AND size < 5"' } },
  'docs/guarantees.md': { 'npm run simulate': { notRun: 'it takes minutes, and the simulator has its own tests' } },
  'docs/how-to.md': {
    'sub daily': { shows: ['{"Date":"2024-05-07","Close":171.2}'] },
    'run rules.sql': { shows: ['{"value":41,"state":"raised","at":"2025-01-06T09:40:00.000Z"}'] },
    'webhook add oncall': {
      after: ['covercast sub faults --since start --count 1 --fields at'],
      shows: ['{"at":"2025-01-06T09:40:00.000Z"}'],
    },
    'run minutes.sql': { shows: ['2013-10-07T13:30:00.000Z,181.5,181.9,181.5,181.9,300'] },
    "subscribe('moves'": {
      given: `const thresholds = [180, 190].map((above) => ({ user: \`u\${above}\`, symbol: 'IBM', above }))
        const notify = (user: string, move: unknown) => console.log(user, move)`,
      feed: "for (const price of [179, 181]) void feeder.publish('ticks', { symbol: 'IBM', price })",
      shows: ["u180 { symbol: 'IBM', price: 181, before: 179 }"],
    },
  },
  'docs/http.md': {
    'curl -N -G': { shows: [`data: ${TRADE}`] },
    '"stored": 2': {
      outputOf: `printf '1\\n{\\n3\\n' | curl -s 127.0.0.1:7421/v1/events/t -H content-type:application/x-ndjson --data-binary @-`,
    },
    'id: 17': {
      outputOf: ({ commands }) => commands.map(({ stdout }) => stdout).join(''),
      varying: /(?<=^id: )\d+,[\w-]+:[\w.-]+:\d+$/gm,
    },
    urlopen: { args: 'http://127.0.0.1:7421', shows: ["message {'symbol': 'IBM', 'price': 182}"] },
  },
  'docs/latest-values.md': {
    'snapshot: true': {
      given: `await client.publish('prices', { symbol: 'IBM', price: 182 })
        const show = (data: unknown, age: string) => console.log(age, data)`,
      shows: ["known { symbol: 'IBM', price: 182 }"],
    },
    "slow: 'drop'": {
      given: 'const render = (_frame: unknown) => new Promise((done) => setTimeout(done, 20))',
      feed: "for (let n = 0; n < 50; n++) void feeder.publish('frames', n)",
      shows: ['skipped '],
    },
  },
  'docs/metrics.md': { scrape_configs: { notRun: 'it is for Prometheus' } },
  'docs/mqtt.md': {
    'mosquitto_pub -t': { shows: [/^21.5$/m] },
    'mosquitto_sub -V 5': { after: ['mosquitto_pub -t plant/pump7/temp -m 95.5'], shows: [/^95.5\n(.*\n)*95.5$/m] },
    'import socket': { before: ['covercast serve --memory --mqtt 127.0.0.1:1883'], shows: [/^stored$/m] },
  },
  'docs/operations.md': {
    'sudo useradd': { notRun: 'it needs root and systemd' },
    'docker build': { notRun: 'it needs a Docker engine' },
    '"level":': {
      newUser: true,
      before: ['covercast serve --name a', 'covercast serve --name b --listen 127.0.0.1:7430 --peer 127.0.0.1:7420'],
      shows: ['The link to \\"b\\" is up.'],
      outputOf: ({ output }) => output.match(/^\{"level".*"link":.*/m)[0],
    },
    'covercast trace': {
      before: [
        'covercast query apply "CREATE QUERY overheat AS SELECT * FROM readings WHERE celsius > 80" --broker 127.0.0.1:7430',
        `covercast sub readings "site = 'north'" --durable archive --count 0`,
      ],
    },
  },
  'docs/patterns.md': { '[ONE ROW PER MATCH': GRAMMAR, '[CLEAR WHEN': GRAMMAR },
  'docs/postgres.md': {
    'capture add shop': {
      database: {
        shop: "CREATE TABLE limits (machine text PRIMARY KEY, high int); INSERT INTO limits VALUES ('m1', 80)",
      },
      after: [
        'covercast sub current_limits --since start --count 1',
        `covercast pub temps '{"machine":"m1","value":91}'`,
      ],
      check: ({ terminal: { cluster } }) =>
        eventually(async () =>
          expect(await cluster.query('SELECT * FROM hot_machines', 'board')).toEqual([{ machine: 'm1', value: '91' }]),
        ),
    },
  },
  'docs/queries.md': { 'table load': { shows: ['{"machine":"m2","high":90}'] } },
  'docs/replication.md': {
    '# standby': { shows: [/listening on 127.0.0.1:7420\n/, 'listening on 127.0.0.1:7430 as a standby'] },
    'covercast restore': {
      before: [
        'covercast serve --name old --data covercast-data/a --listen 127.0.0.1:7440',
        ({ commands }) => commands.at(-1).stop('SIGTERM'),
      ],
    },
  },
  'docs/requests.md': {
    'server.reply': {
      given: `const priceOf = (_question: unknown) => 182
        setInterval(() => console.log('answering'), 50)`,
      shows: ['answering'],
      stays: true,
    },
    'client.requestAll': { given: "while (!(await client.request('quote', { venue: 'XNAS' }).catch(() => false)));" },
  },
  'docs/running-queries.md': {
    'Subscribes to': { outputOf: 'covercast explain "SELECT * FROM trades WHERE size > 5 AND price < 3"' },
    '"reason":': {
      before: [`covercast pub trades '{"price":182}'`],
      outputOf: `covercast sub bars.rejected "data.symbol IS NULL" --since start --count 1`,
    },
    'runQuery(sql': {
      given: `const { runQuery } = await import('covercast')
        const sql = 'SELECT twice(price) AS dear FROM trades'
        const [trades, functions, onReject] = [[{ price: 91 }], { twice: (n: number) => 2 * n }, console.error]`,
      shows: ['dear: 182'],
    },
  },
  'docs/scaling.md': {
    'Runs in 4 parts': {
      outputOf: `covercast explain "CREATE TABLE models KEY (model) AS SELECT * FROM catalogue;
        CREATE QUERY worst WITH (parallelism = 4) AS SELECT machine, max(value) AS high
        FROM TUMBLE((SELECT t.machine, t.value FROM temps t JOIN models m ON t.model = m.model), 1 MINUTE)
        GROUP BY machine, window_start"`,
    },
    'covercast drain b': {
      newUser: true,
      before: ['covercast serve --name b --memory --listen 127.0.0.1:7430 --peer 127.0.0.1:7420', UNTIL_LINKED],
    },
  },
  'docs/sealed-fields.md': { 'keys init': { shows: ['{"name":"Ada","patient":"P-1815","pulse":130}'] } },
  'docs/security.md': {
    'covercast renew': {
      invited: ['a', 'b', 'north', 'dashboard'],
    },
  },
  'docs/webhooks.md': {
    'class Receiver': {
      before: [`echo ${SECRET} > secret`],
      args: '9000',
      env: { WEBHOOK_SECRET: SECRET },
      ready: /listening on 9000/,
      after: [
        'covercast webhook add w http://127.0.0.1:9000 hooked --secret-file secret',
        `curl -s 127.0.0.1:7421/v1/events/hooked -d '{"v":"é"}'`,
        "curl -s 127.0.0.1:9000 -d 1 -w 'unsigned: %{http_code}'",
      ],
      shows: [/msg_\w+ {"v":"é"}/, 'unsigned: 401'],
    },
  },
}

/** The README's network is whole, only its authority can revoke, and no key is shown or left readable. */
async function checkNetwork({ named: { a, b, north, laptop }, output }) {
  expect(JSON.parse((await b.run('covercast status --json')).stdout).brokers).toEqual(['a', 'b', 'north'])
  expect((await north.run('covercast status')).stdout).toMatch(/^a +hub .* up$/m)

  const reader = await laptop.run('covercast sub readings')
  await b.run('! covercast revoke dashboard')
  await a.run('covercast revoke dashboard')
  expect(await reader.ended).toMatchObject({
    status: 1,
    output: 'subscribed\nThe grant of "dashboard" has been revoked.\n',
  })

  const invitation = join(a.folder, 'b.invitation')
  expect(statSync(invitation).mode & 0o777).toBe(0o600)
  expect(output()).not.toContain(JSON.parse(readFileSync(invitation, 'utf8')).key.d)
}

/** A watched demo serves its console, and goes on publishing until it is stopped. */
async function checkDemo({ terminal }) {
  const [demo] = terminal.commands
  const [, url] = demo.stdout.match(/The console is at (\S+)/)
  const get = async (path) => (await terminal.run(`command curl -s '${url}${path}'`)).stdout
  expect(await get('/')).toContain('<title>Covercast</title>')
  expect((await get('/v1/events/readings?limit=3')).match(/"sensor"/g)).toHaveLength(3)
  await demo.stop('SIGTERM')
  expect(demo.output).toBe(demo.stdout)
}

import { readdirSync } from 'node:fs'
import { describe, expect, test } from 'vitest'
import { expectRows } from '../cep/harness.js'
import { hasShared, sharedCases, sharedPath } from '../shared.js'
import { covercast, eventually, start } from './command.js'
import { jsonLines, newFolder, saved } from './scratch.js'

const sums = 'SELECT window_start, sum(v) AS total FROM TUMBLE(t, ts, 10 SECONDS) GROUP BY window_start'
const run = (sql, content, ...flags) => covercast(['run', sql, '--input', `t=${saved('t.txt', content)}`, ...flags])

describe.concurrent('run', () => {
  test('any row order gives the same answer, and a bad row is reported once', async () => {
    const rows = Array.from({ length: 30_000 }, (_, n) => ({ ts: n * 1000, v: 1 }))
    const lateFirstRow = `{"ts":\n\n{"v":5}\n${jsonLines([...rows.slice(1), rows[0]])}`
    const { rows: totals, stderr, status } = await run(saved('sums.sql', `\ufeff${sums};`), lateFirstRow)
    expect(totals.map(({ total }) => total)).toEqual(Array(3000).fill(10))
    expect(stderr.trim().split('\n')).toEqual([
      expect.stringMatching(/t.txt: line 1: not JSON/),
      expect.stringMatching(/t.txt: line 3: .*time/),
      expect.stringMatching(/^2 rows could not be used/),
    ])
    expect(status).toBe(1)
  })

  test('a query written for events runs over a file, given the fields of its time and subject', async () => {
    const sql = 'SELECT $subject AS pump, state, at FROM t ALERT (PARTITION BY $subject RAISE WHEN v > 1 FOR 1 MINUTE)'
    const file = 'when,pump,v\n2024-01-01 10:02:00,p,3\n2024-01-01 10:00:00,p,2\n,p,0\n'
    const [without, given] = await Promise.all([
      run(sql, file),
      run(sql, file, '--time', 'when', '--subject-field', 'pump'),
    ])
    expect(without).toMatchObject({ status: 1, stderr: expect.stringContaining('--time') })
    expect(given.rows).toEqual([{ pump: 'p', state: 'raised', at: '2024-01-01T10:01:00.000Z' }])
    expect(given.stderr).toMatch('line 4: no value for "when"')
  })

  test('a stretch of rows that are bad in one way is reported as a range', async () => {
    const wrong = (count, row) => Array.from({ length: count }, (_, n) => row(n))
    const rows = [...wrong(100, (n) => ({ ts: `day ${n}`, v: 1 })), { ts: 5000, v: 1 }, { v: 1 }, { ts: 0, v: 2 }]
    const [rejected, unread] = await Promise.all([
      run(sums, jsonLines(rows)),
      run('SELECT * FROM t', jsonLines(rows), '--time', 'ts'),
    ])
    for (const { stderr } of [rejected, unread]) {
      expect(stderr.match(/lines? [\d to]+(?=:)|likewise|^\d+ rows/gm)).toEqual([
        ...['line 1', 'line 2', 'line 3', 'line 4', 'line 5'],
        ...['lines 6 to 100', 'likewise', 'line 102', '101 rows'],
      ])
    }
  })

  test('the range is reported while a live stream stays open', async () => {
    const live = start(['run', 'SELECT * FROM t', '--input', 't=-', '--time', 'ts'])
    live.child.stdin.write('{"v":1}\n'.repeat(9))
    await live.says('standard input: lines 6 to 9: likewise')
    await live.stop()
  })

  test('--query picks one of several rules, and without it those that are not run are named', async () => {
    const rules = `CREATE QUERY low AS SELECT * FROM t WHERE v < 2; -- the next one reads t too
      CREATE QUERY high AS SELECT * FROM t WHERE v > 2; CREATE QUERY top AS SELECT * FROM high WHERE v > 3`
    const rows = jsonLines([{ v: 1 }, { v: 3 }, { v: 4 }])
    const [last, picked, wrong] = await Promise.all([
      run(rules, rows),
      run(rules, rows, '--query', 'low'),
      run(rules, rows, '--query', 'hihg'),
    ])
    expect(last).toMatchObject({ rows: [{ v: 4 }], stderr: expect.stringMatching(/, and not low\. --query/) })
    expect(picked).toMatchObject({ rows: [{ v: 1 }], stderr: '' })
    expect(wrong).toMatchObject({ status: 1, stderr: 'No statement creates "hihg"; did you mean "high"?\n' })
  })

  test('a field that no row has is pointed out', async () => {
    const rows = `${'{"price":1,"other":2}\n'.repeat(100)}{"rare":1}`
    const { stderr, status } = await run('SELECT Price, t.rare FROM t WHERE other = "x" OR true', rows)
    expect(stderr.trim().split('\n').sort()).toEqual([
      expect.stringMatching(/field "x"; .* write 'x'/),
      expect.stringMatching(/field Price; did you mean price\?/),
    ])
    expect(status).toBe(0)
  })

  test('standard input is a live stream', async () => {
    const live = start(['run', 'SELECT v FROM t WHERE v > 1', '--input', 't=-'])
    live.child.stdin.write('k,v\na,2\n')
    await eventually(() => expect(live.rows).toEqual([{ v: 2 }]))
    live.child.stdin.end('b,1\nc,3')
    expect(await live.ended).toMatchObject({ rows: [{ v: 2 }, { v: 3 }], status: 0 })
  })

  test('--functions names a module that the query may call', async () => {
    const module = saved('functions.mjs', 'export const twice = (x) => 2 * x')
    const { rows } = await run('SELECT twice(v) AS v FROM t', '{"v":4}', '--functions', module)
    expect(rows).toEqual([{ v: 8 }])
  })

  test('a signal ends it however busy it is, and its temporary files go too', async () => {
    const spin = `import { writeSync } from 'node:fs'
      export function spin(n) { if (n < 8000) return n; writeSync(2, 'spinning'); for (;;); }`
    const input = saved('t.jsonl', jsonLines(Array.from({ length: 8001 }, (_, n) => ({ n, text: 'x'.repeat(1000) }))))
    const sql = 'SELECT spin(n) AS n, lag(text) OVER (ORDER BY n) AS text FROM t'
    const folder = newFolder()
    const flags = ['--input', `t=${input}`, '--functions', saved('spin.mjs', spin)]
    const command = await start(['run', sql, ...flags], { TMPDIR: folder }).says('spinning')
    await command.stop('SIGINT')
    expect([command.child.signalCode, readdirSync(folder)]).toEqual(['SIGINT', []])
  })

  test('in CSV, text cannot become a formula', async () => {
    const line = '{"a":"=1+1","b":-5,"c":null,"d":{"e":true},"f":false,"g":9007199254740993}'
    const { stdout } = await run('SELECT * FROM t', line, '--format', 'csv')
    expect(stdout).toBe(`a,b,c,d,f,g\n'=1+1,-5,,"{""e"":true}",false,9007199254740993\n`)
  })

  test('a table lines up, and text cannot steer the terminal', async () => {
    const rows = jsonLines([
      { name: '東京', n: 5 },
      { name: '\u001b[2J', n: 100 },
    ])
    const { stdout } = await run('SELECT * FROM t', rows, '--format', 'table')
    expect(stdout).toBe('name         n\n東京         5\n\\u001b[2J  100\n')
  })

  test('a reader that leaves early is no error', async () => {
    const file = saved('t.jsonl', '{"v":1}\n'.repeat(200_000))
    const command = start(['run', 'SELECT * FROM t', '--input', file])
    command.child.stdout.once('data', () => command.child.stdout.destroy())
    expect(await command.ended).toMatchObject({ status: 0, stderr: '' })
  })

  test.each([
    [['SELECT * FROM t WHERE v >', '-i', 't=-'], /^Query error at column 26: .*\n.*\n +\^\n$/],
    [['SELECT * FROM trades', '-i', 'trade=-'], /^The query reads "trades".*did you mean "trade"\?\n$/],
    [['SELECT * FROM t', '-i', 't=gone.csv'], /^gone.csv: no such file or directory\n$/],
    [['gone.sql'], /^Cannot read gone.sql: no such file or directory\n$/],
    [
      ['SELECT * FROM t', '--functions', 'gone.js'],
      /^Cannot load the functions in gone.js: no such file or directory\n$/,
    ],
    [['SELECT * FROM t', '--functions', saved('f.cjs', 'export const one = () => 1')], /as CommonJS. Name it .mjs/],
    [['SELECT * FROM t', 't.csv'], /too many arguments.*\nUsage: covercast run \[options\] <sql>\nAdd --help/],
  ])('%j fails with the cause', async (args, message) => {
    expect(await covercast(['run', ...args])).toMatchObject({
      status: 1,
      stdout: '',
      stderr: expect.stringMatching(message),
    })
  })
})

describe.concurrent.skipIf(!hasShared)('answer keys', () => {
  for (const { id, query, inputs, expected } of sharedCases('jobs')) {
    test(id, async () => {
      const flags = Object.entries(inputs).flatMap(([type, { file, columns }]) => [
        `--input=${type}=${sharedPath(`data/${file}`)}`,
        ...(columns ? [`--columns=${type}=${columns}`] : []),
      ])
      const { rows, status, stderr } = await covercast(['run', query, ...flags])
      expect({ status, stderr }).toEqual({ status: 0, stderr: '' })
      expectRows(rows, expected)
    })
  }

  const every = process.env.EVERY_CASE ? 1 : 30
  for (const { id, query, inputs, expected } of sharedCases('streams').filter((_, at) => at % every === 0)) {
    test(id, async () => {
      const flags = Object.entries(inputs).map(
        ([type, rows]) => `--input=${type}=${saved('rows.jsonl', jsonLines(rows))}`,
      )
      const { rows, status, stderr } = await covercast(['run', query, ...flags])
      expect(status, stderr).toBe(0)
      expectRows(rows, expected)
    })
  }
})

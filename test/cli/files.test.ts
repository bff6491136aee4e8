import { gzipSync } from 'node:zlib'
import { stringify } from 'csv-stringify/sync'
import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { csvRecords } from '../../src/cli/files/csv-records.js'
import { openInput } from '../../src/cli/files/input-file.js'
import { jsonValues } from '../../src/cli/files/json-rows.js'
import { linesOf } from '../../src/cli/files/lines.js'
import { inTimeOrder } from '../../src/cli/files/time-order.js'
import { saved } from './scratch.js'

async function all(batches) {
  const rows = []
  for await (const batch of batches) rows.push(...batch)
  return rows
}

async function read(content, options = {}, name = 'data.csv') {
  const notes = []
  const file = await openInput(saved(name, content), options, (note) => notes.push(note))
  const rows = await all(file.rows())
  const texts = rows.filter(({ fault }) => !fault).map(({ json }) => json)
  return {
    texts,
    get data() {
      return texts.map((text) => JSON.parse(text))
    },
    lines: rows.map(({ line }) => line),
    faults: rows.filter(({ fault }) => fault).map(({ line, fault }) => `${line}: ${fault}`),
    notes: notes.join('\n'),
  }
}

const column = async (cells, options = {}) =>
  (await read(`n;v\n${cells.map((cell) => `1;${cell}`).join('\n')}`, options)).data.map(({ v }) => v)

describe('a table as people save it', () => {
  const clean = 'day,name,price,id\n2024-01-31,"Café, Paris",1182.5,007\n2024-02-01,b,-3,100\n'
  const rows = [
    { day: '2024-01-31', name: 'Café, Paris', price: 1182.5, id: '007' },
    { day: '2024-02-01', name: 'b', price: -3, id: '100' },
  ]
  test.each(
    Object.entries({
      clean,
      gzipped: gzipSync(clean),
      'with a byte-order mark': `\ufeff${clean}`,
      'in UTF-16': Buffer.from(`\ufeff${clean}`, 'utf16le'),
      'with CRLF': clean.replaceAll('\n', '\r\n'),
      'with CR': clean.replaceAll('\n', '\r'),
      'with blank lines': `\n${clean.replaceAll('\n', '\n \n')},,,\n`,
      'with no last line end': clean.trim(),
      'under a title': `Sales, by day\n\n${clean}`,
      'under a title saved by a spreadsheet': `Sales,,,\n,,,\n${clean}`,
      'under export details': `Exported,2024-03-01\nBy,Ann\n${clean}`,
      'under group names': `When,What,,\n${clean}`,
      'under a sep line': `sep=,\n${clean}`,
      'with a row of units': clean.replace('\n', '\n,,EUR,\n'),
      'with totals': `${clean}Total,,1179.5,\n`,
      'with a trailing delimiter': clean.replaceAll('\n', ',\n'),
      'joined from two files': clean.replace('\n2024-02', '\nday,name,price,id\n2024-02'),
      padded: 'day , name, price, id\n 2024-01-31, "Café, Paris" ,  1182.5, 007\n2024-02-01, b , -3, 100\n',
      'with tabs': 'day\tname\tprice\tid\n2024-01-31\t"Café, Paris"\t1182.5\t007\n2024-02-01\tb\t-3\t100\n',
      'all quoted': '"day","name","price","id"\n"2024-01-31","Café, Paris","1182.5","007"\n"2024-02-01","b","-3","100"',
      'in German': 'day;name;price;id\n31.01.2024;Café, Paris;1.182,5;007\n01.02.2024;b;-3;100\n',
      'in French': 'day;name;price;id\n31/01/2024;Café, Paris;1\u00a0182,5;007\n01/02/2024;b;−3;100\n',
      'in American': 'day,name,price,id\n1/31/2024,"Café, Paris","1,182.5",007\n2/1/2024,b,(3),100\n',
    }),
  )('%s', async (_, content) => {
    expect(await read(content)).toMatchObject({ data: rows, faults: [] })
  })

  test('another encoding is refused row by row until it is named', async () => {
    const latin = Buffer.from(clean, 'latin1')
    expect(await read(latin)).toMatchObject({ data: [rows[1]], faults: [expect.stringMatching(/^2: .*--encoding/)] })
    expect((await read(latin, { encoding: 'windows-1252' })).data).toEqual(rows)
  })
})

describe('the header', () => {
  test('unnamed and repeated columns get names, and any name is an ordinary field', async () => {
    const { texts } = await read(',a,a,__proto__\n0,1,2,3\n')
    expect(texts).toEqual(['{"column1":0,"a":1,"a_2":2,"__proto__":3}'])
  })

  test('a file with none needs --columns', async () => {
    await expect(read('1,IBM,5\n2,AAPL,6\n')).rejects.toThrow(/no header: line 1 .*--columns/)
    expect((await read('1,IBM\n2,AAPL\n', { columns: ['n', 's'] })).data).toEqual([
      { n: 1, s: 'IBM' },
      { n: 2, s: 'AAPL' },
    ])
    expect((await read('a,b\nc,d\n', { columns: ['x', 'y'] })).data).toHaveLength(2)
  })

  test('--columns renames the columns of a file that has one', async () => {
    expect((await read('Zeit,Wert\n1,2\n', { columns: ['t', 'v'] })).data).toEqual([{ t: 1, v: 2 }])
  })

  test('years may be names, and --header-line settles anything else', async () => {
    expect((await read('place,2020,2021\nA,1,2\n')).data).toEqual([{ place: 'A', 2020: 1, 2021: 2 }])
    expect((await read('x,y\n50,90\n1,2\n', { headerLine: 2 })).data).toEqual([{ 50: 1, 90: 2 }])
  })

  test('one column, all text, and mostly empty cells', async () => {
    expect((await read('v\n1\n2.5\n')).data).toEqual([{ v: 1 }, { v: 2.5 }])
    expect((await read('door,state\na,open\n\nb,shut\n')).data).toHaveLength(2)
    expect((await read('a,b,c,d\n1,,,\n,x,,\n')).data[1]).toEqual({ a: null, b: 'x', c: null, d: null })
  })
})

describe('numbers', () => {
  test('a column has one kind, judged from the whole file', async () => {
    const cells = [...Array(100_000).fill('2000'), '20e0f']
    expect((await column(cells))[0]).toBe('2000')
  })

  test('big integers keep every digit', async () => {
    expect((await read('id\n9007199254740993\n')).texts).toEqual(['{"id":9007199254740993}'])
  })

  test.each([
    [
      ['.5', '+2', '1.5E+03', '3-'],
      [0.5, 2, 1500, -3],
    ],
    [
      ['1,234', '0,5'],
      [1.234, 0.5],
    ],
    [
      ['1,234', '1,234,567'],
      [1234, 1234567],
    ],
    [
      ['1.234', '5'],
      [1.234, 5],
    ],
    [
      ['+4930123456', '1'],
      ['+4930123456', '1'],
    ],
    [
      ['1e999', '1'],
      ['1e999', '1'],
    ],
    [
      ['1.5', '1,5'],
      ['1.5', '1,5'],
    ],
  ])('%j is %j', async (cells, values) => {
    expect(await column(cells)).toEqual(values)
  })

  test('other columns show what the point means', async () => {
    expect((await read('size;price\n1.000;2,5\n')).data).toEqual([{ size: 1000, price: 2.5 }])
  })

  test('a comma that could be either mark needs --decimal', async () => {
    await expect(column(['1,234'])).rejects.toThrow(/line 2: "1,234" .* could be 1234 or 1.234.*--decimal/)
    expect(await column(['1,234'], { decimal: 'comma' })).toEqual([1.234])
  })

  test('a stray word makes a column text, and the note says how to mend that', async () => {
    expect((await read('v\n1\nn/a\n2\n')).notes).toMatch(/"v" was read as text, because line 3 .*--null "n\/a"/)
    expect(await column(['1', 'n/a'], { null: ['n/a'] })).toEqual([1, null])
  })
})

describe('dates', () => {
  test.each([
    ['2024/1/31', '2024-01-31'],
    ['31 Jan 2024 9:05', '2024-01-31 09:05:00'],
    ['31-JAN-24', '2024-01-31'],
    ['January 31, 2024 12:05:09 AM', '2024-01-31 00:05:09'],
    ['1/31/24 3:00 pm UTC', '2024-01-31 15:00:00Z'],
    ['01.02.2024 10:00:00,250', '2024-02-01 10:00:00.250'],
    ['2024-01-31T10:00:00+01:00', '2024-01-31T10:00:00+01:00'],
    ['1.2.3', '1.2.3'],
  ])('%s is %s', async (cell, iso) => {
    expect(await column([cell])).toEqual([iso])
  })

  test('day or month first is never guessed', async () => {
    await expect(column(['01/02/2024'])).rejects.toThrow(/line 2: "01\/02\/2024" .*--dates dmy/)
    await expect(column(['13/02/2024', '02/13/2024'])).rejects.toThrow(/day first on line 2 .* month first on line 3/)
    expect(await column(['01/02/2024'], { dates: 'mdy' })).toEqual(['2024-01-02'])
    expect(await column(['01/02/2024'], { dates: 'text' })).toEqual(['01/02/2024'])
  })

  test("a spreadsheet's day numbers are pointed out, and read on request", async () => {
    expect((await read('date,v\n45322.5,45322\n')).notes).toMatch(/--dates serial/)
    await expect(read('date,v\n45322.5,45322\n', { time: 'date' })).rejects.toThrow(/--dates serial/)
    expect((await read('date,v\n45322.5,45322\n', { dates: 'serial' })).data).toEqual([
      { date: '2024-01-31 12:00:00', v: 45322 },
    ])
  })
})

describe('bad rows', () => {
  test('each is reported with its line, and the rest go on', async () => {
    const { data, faults, lines } = await read('a,b\n1,"two\nlines"\n2\n3,"stray\n4,5" pipe,x\n5,"x, y"\n6,5" pipe\n')
    expect(data).toEqual([
      { a: 1, b: 'two\nlines' },
      { a: 5, b: 'x, y' },
      { a: 6, b: '5" pipe' },
    ])
    expect(faults).toEqual([
      '4: the row has 1 cell, not 2',
      '5: a quoted cell is not properly closed',
      '6: the row has 3 cells, not 2',
    ])
    expect(lines).toEqual([2, 4, 5, 6, 7, 8])
  })

  test('a line past the limit costs only itself', async () => {
    const { data, faults } = await read(`{"v":1}\n"${'x'.repeat(9 << 20)}"\n{"v":2}\n`, {}, 'a.jsonl')
    expect(data).toEqual([{ v: 1 }, { v: 2 }])
    expect(faults).toEqual(['2: the row is longer than 8 MiB'])
  })

  test('faults in the whole file name it and the cause', async () => {
    await expect(openInput('no-such.csv', {}, () => {})).rejects.toThrow('no-such.csv: no such file or directory')
    await expect(read(gzipSync('a,b\n1,2\n').subarray(0, 20))).rejects.toThrow(/data.csv: the gzip data is damaged/)
    await expect(read('PK\x03\x04\x14\x00\x06\x00')).rejects.toThrow(/not text/)
  })
})

describe('JSON', () => {
  test('lines pass byte for byte, whatever the file is called', async () => {
    const lines = ['{"a": 1.50, "b":"\\u00e9", "n":12345678901234567890} ', '21.5', '[1, 2]']
    expect(await read(`${lines.join('\r\n\r\n')}`, {}, 'a.txt')).toMatchObject({ texts: lines, lines: [1, 3, 5] })
  })

  test('lines that are arrays stay whole', async () => {
    expect((await read('[{"n":1}]\n[{"n":2}]\n', {}, 'a.jsonl')).data).toEqual([[{ n: 1 }], [{ n: 2 }]])
  })

  test.each([
    ['[{"a":1},{"a":[2]}]', 'a.jsonl'],
    ['// saved\n[\n  {\n    "a": 1\n  },\n  {"a":[2]},\n]\n', 'a.json'],
    ['{\n  "a": 1\n}\n{\n  "a": [\n2]\n}', 'a.txt'],
  ])('an array, or values over several lines: %j', async (content, name) => {
    expect(await read(content, {}, name)).toMatchObject({ data: [{ a: 1 }, { a: [2] }], faults: [] })
  })

  test('an array gives the same rows wherever its chunks end', async () => {
    const text = '[\r\n{"s":"]\\"}"},\r\n 12.5e3, "a,b", // note\r\n[true],\r\nnull]'
    const rows = await all(jsonValues([text]))
    expect(rows.map(({ line, json }) => `${line} ${json}`)).toEqual([
      '2 {"s":"]\\"}"}',
      '3 12.5e3',
      '3 "a,b"',
      '4 [true]',
      '5 null',
    ])
    for (let cut = 1; cut < text.length; cut++) {
      expect(await all(jsonValues([text.slice(0, cut), text.slice(cut)]))).toEqual(rows)
    }
    expect(await all(jsonValues([...text]))).toEqual(rows)
  })

  test('an array that is cut short says so', async () => {
    expect((await read('[{"a":1},\n{"a":', {}, 'a.json')).faults).toEqual(['2: the value that starts here never ends'])
    expect((await read('[{"a":1},', {}, 'a.json')).faults[0]).toMatch(/cut short/)
  })
})

test('a CRLF split between chunks is one line end', async () => {
  const lines = []
  for await (const batch of linesOf(['a\r', '\nb\r', 'c'])) lines.push(...batch.lines)
  expect(lines).toEqual(['a', 'b', 'c'])
})

test('sorting by time through the disk keeps ties in file order', async () => {
  const rows = Array.from({ length: 20_000 }, (_, line) => ({ line, time: (line * 7919) % 101, json: '{\n}' }))
  const batches = Array.from({ length: 40 }, (_, at) => rows.slice(at * 500, at * 500 + 500))
  expect(await all(inTimeOrder(batches, 300_000))).toEqual(rows.toSorted((a, b) => a.time - b.time))
})

test('quoted cells are cut as the CSV library would parse them', async () => {
  const cell = fc.string({ unit: fc.constantFrom(...'a,"; \n'), maxLength: 4 }).map((text) => `x${text}x`)
  const rows = fc.array(fc.array(fc.oneof(cell, fc.constantFrom('', '"', ',')), { maxLength: 4 }), { maxLength: 6 })
  const agrees = async (cells, quoted) => {
    const written = cells.map((row) => ['r', ...row])
    const records = await all(csvRecords(linesOf([stringify(written, { quoted })]), ','))
    expect(records.map((record) => record.cells)).toEqual(written)
  }
  await fc.assert(fc.asyncProperty(rows, fc.boolean(), agrees), { seed: 1, numRuns: 300 })
})

import fc from 'fast-check'
import { expect, test } from 'vitest'
import { parseJson, stringifyJson } from '../../src/protocol/json.js'
import { FlatReader } from '../../src/protocol/quick-json/flat-reader.js'
import { JsonWriter } from '../../src/protocol/quick-json/writer.js'

const settings = { seed: 1, numRuns: 3000 }
const decimal = fc.tuple(fc.maxSafeInteger(), fc.nat(15), fc.nat(6)).map(([digits, cut, places]) => {
  return Math.trunc(digits / 10 ** cut) / 10 ** places
})

/** Reads the text from the middle of other bytes. */
function read(reader, text) {
  const bytes = Buffer.from(`1${text}1"}`)
  return reader.read(bytes, 1, bytes.length - 3)
}

function taughtBy(text, wanted?) {
  const reader = new FlatReader(wanted)
  read(reader, text)
  return reader
}

test('a flat reader learns a layout from one event, and gives the wanted fields of those like it', () => {
  const sample = '{"ts": 1, "symbol": "A", "up": true}'
  const next = '{"ts": -1700000000000.5, "symbol": "IBM", "up": null}'
  expect(read(taughtBy(sample), next)).toEqual({ ts: -1700000000000.5, symbol: 'IBM', up: null })
  expect(read(taughtBy(sample, new Set(['symbol'])), next)).toEqual({ symbol: 'IBM' })
})

test('what a flat reader gives is what parsing gives, and it takes nothing that is not JSON', () => {
  const piece = fc.constantFrom(...'0019.-e", \\}é\n', '9007199254740993', '12345678', 'true', 'nul', 'null', '"x"')
  const value = fc.oneof(
    fc.array(piece, { maxLength: 4 }).map((pieces) => pieces.join('')),
    fc.oneof(decimal, fc.double(), fc.string()).map((each) => JSON.stringify(each)),
  )
  let taken = 0
  fc.assert(
    fc.property(value, value, fc.constantFrom('}', '}', '}', '', '}}'), (a, b, end) => {
      const text = `{"a":${a},"b":${b}${end}`
      for (const sample of ['{"a":1,"b":2}', text]) {
        const found = read(taughtBy(sample), text)
        if (found !== undefined) expect(found).toEqual(parseJson(text))
        if (found !== undefined) taken++
        if (read(taughtBy(sample, new Set()), text) !== undefined) expect(() => parseJson(text)).not.toThrow()
      }
    }),
    settings,
  )
  expect(taken).toBeGreaterThan(300)
})

test('a writer gives the bytes of stringifyJson, one value after another', () => {
  const odd = fc.constantFrom(undefined, 2n ** 70n, new Date(0), -0, Number.NaN, { toJSON: () => 1 }, 'é'.repeat(60))
  const value = fc.oneof(decimal, fc.double(), odd, fc.jsonValue({ maxDepth: 4 }))
  const writer = new JsonWriter()
  fc.assert(
    fc.property(fc.oneof(value, fc.array(value), fc.dictionary(fc.string(), value)), value, (first, second) => {
      writer.value(first)
      writer.value(second)
      expect(writer.take().toString()).toBe(stringifyJson(first) + stringifyJson(second))
    }),
    { ...settings, numRuns: 1000 },
  )
})

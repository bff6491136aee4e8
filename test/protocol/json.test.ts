import fc from 'fast-check'
import { stringify } from 'lossless-json'
import { describe, expect, test } from 'vitest'
import { mayHoldBigInteger, parseJson, stringifyJson } from '../../src/protocol/json.js'
import { fieldReader } from '../../src/protocol/quick-json/fields.js'
import { JsonShape } from '../../src/protocol/quick-json/shape.js'

describe('big integers', () => {
  test.each([
    ['9007199254740991', 9007199254740991],
    ['9007199254740993', 9007199254740993n],
    ['{"id":-18446744073709551615,"n":1.5}', { id: -18446744073709551615n, n: 1.5 }],
    ['[0.30000000000000004,\n9007199254740993]', [0.30000000000000004, 9007199254740993n]],
    ['{"a":1,"a":12345678901234567890}', { a: 12345678901234567890n }],
    ['[12345678901234567890.0, "12345678901234567890"]', [1.2345678901234567e19, '12345678901234567890']],
    ['["a, 12345678901234567890]", 12345678901234567890]', ['a, 12345678901234567890]', 12345678901234567890n]],
    ['["\\u000012345678901234567890", 12345678901234567890]', ['\x0012345678901234567890', 12345678901234567890n]],
    ['{"a":12345678901234567890,"a":[1e-12345678901234567890]}', { a: [0] }],
    ['{"__proto__":12345678901234567890}', { ['__proto__']: 12345678901234567890n }],
  ])('%s is read exactly', (text, value) => expect(parseJson(text)).toEqual(value))

  test('pass through unchanged, beside a field named __proto__', () => {
    const text = '{"__proto__":{"a":1},"ids":[9007199254740993,-9223372036854775808]}'
    expect(stringifyJson(parseJson(text))).toBe(text)
  })

  test('are written as the exact library writes them, whatever was written before', () => {
    const text = fc.oneof(fc.string(), fc.constantFrom('\x001', '"\x00-2', '\\u00003', '\0'))
    const { value } = fc.letrec((tie) => ({
      value: fc.oneof(
        { maxDepth: 3 },
        fc.oneof(fc.bigInt(), fc.double(), text, fc.constantFrom(null, undefined, new Date(0))),
        fc.array(tie('value'), { maxLength: 4 }),
        fc.dictionary(text, tie('value'), { maxKeys: 4 }),
      ),
    }))
    const agrees = (each) => void expect(stringifyJson(each)).toBe(stringify(each) ?? 'null')
    fc.assert(fc.property(value, agrees), { seed: 1, numRuns: 1000 })
  })

  test('long fractions, quoted ids and microseconds stay on the quick path', () => {
    expect(mayHoldBigInteger('{"x":0.30000000000000004,"id":"12345678901234567890","t":1700000000000000}')).toBe(false)
  })

  test('bad JSON is a SyntaxError on either path, however deep', () => {
    const misplaced = ['{"a":1,9007199254740993 :2}', '["a, 9007199254740993]', '[--9007199254740993]']
    const deep = `${'['.repeat(100_000)}9007199254740993`
    for (const text of [
      '{"v":',
      '{"v":nan}',
      '',
      '{"v":9007199254740993,}',
      '[09007199254740993]',
      deep,
      ...misplaced,
    ]) {
      expect(() => parseJson(text)).toThrow(SyntaxError)
    }
  })
})

describe('reading only some fields', () => {
  const names = ['a', 'b', 'ab', '', 'é', 'a.b', 'x"y', '0', 'constructor']
  const key = fc.constantFrom(...names.map((name) => JSON.stringify(name)), '"\\u0061"', '"__proto__"')
  const scalar = fc.oneof(
    fc.constantFrom('true', 'false', 'null', '-0', '-0.0', '1E+2', '1e999', '9007199254740993', '"\\ud83d"', '"\\/"'),
    fc.stringMatching(/^-?(0|[1-9]\d{0,17})(\.\d{1,17})?$/),
    fc.string({ unit: 'binary', maxLength: 3 }).map((text) => JSON.stringify(text)),
    fc.string({ maxLength: 16 }).map((text) => JSON.stringify(text)),
  )
  const objectOf = (value) =>
    fc
      .tuple(fc.array(fc.tuple(key, value), { maxLength: 5 }), fc.constantFrom('', '', ' '))
      .map(([members, gap]) => `{${members.map((member) => member.join(`:${gap}`)).join(`,${gap}`)}}`)
  const arrayOf = (value) => fc.array(value, { maxLength: 3 }).map((items) => `[${items}]`)
  const event = objectOf(
    fc.oneof({ arbitrary: scalar, weight: 6 }, objectOf(scalar), arrayOf(scalar), arrayOf(objectOf(scalar))),
  )
  const edit = fc.tuple(fc.nat(), fc.nat(1), fc.constantFrom('', ...'"\\,:{}[] \n\t\0-+.0e1at'))

  const outcome = (read, text, wanted) => {
    try {
      const value = read(text)
      return value && wanted.filter((name) => Object.hasOwn(value, name)).map((name) => [name, value[name]])
    } catch (error) {
      return error.name
    }
  }

  test('a shape accepts only JSON, and reads it as parseJson does', () => {
    let accepted = 0
    const agrees = (sample, wanted, edits, pad) => {
      const shape = JsonShape.of({ ...parseJson(sample), pad }, new Set(wanted))
      const edited = edits.map(([at, cut, put]) => {
        const place = at % (sample.length + 1)
        return sample.slice(0, place) + put + sample.slice(place + cut)
      })
      for (const text of [sample, ...edited]) {
        if (shape?.read(text) === undefined) continue
        accepted++
        expect(outcome((json) => shape.read(json), text, wanted)).toEqual(outcome(parseJson, text, wanted))
      }
    }
    const edits = fc.array(edit, { minLength: 60, maxLength: 60 })
    const pad = fc.constantFrom('', 'x'.repeat(1000))
    fc.assert(fc.property(event, fc.subarray(names, { maxLength: 6 }), edits, pad, agrees), { seed: 1, numRuns: 300 })
    expect(accepted).toBeGreaterThan(1000)
  })

  test('the shape of a long event takes its wanted fields in any order, and the last of a repeated one', () => {
    const shape = JsonShape.of({ a: 1, é: [2], pad: 'x'.repeat(1000) }, new Set(['a', 'é']))
    expect(shape.read('{"é":3,"x":0,"a":[4]}')).toEqual({ a: [4], é: 3 })
    expect(shape.read('{"a":1,"a":2}')).toEqual({ a: 2 })
    expect(shape.read('{"a":1,"é":2,"a":3}')).toBeUndefined()
  })

  test('a reader agrees with parseJson on a stream of mixed shapes', () => {
    const wanted = ['a', 'b', 'é', 'constructor']
    const read = fieldReader(wanted)
    for (const text of [...fc.sample(event, { seed: 2, numRuns: 1500 }), '21.5', '[1]', 'null', '{"a":1}x', '']) {
      expect(outcome(read, text, wanted)).toEqual(outcome(parseJson, text, wanted))
    }
  })

  test('a long text of the smallest values is scanned without running out of stack', () => {
    const sample = { a: [[[[[1]]]]], b: 1 }
    const text = `{"a":[[[[[${'1,'.repeat(499_000)}1]]]]],"b":2}`
    expect(JsonShape.of(sample, new Set(['b'])).read(text)).toEqual({ b: 2 })
  })

  test('once it knows a shape it builds only what is wanted, and still refuses what is not JSON', () => {
    const read = fieldReader(['price'])
    for (let n = 0; n < 20; n++) read(`{"symbol":"IBM","price":${n}}`)
    expect(read('{"venue":"N","price":1.25,"size":3}\r\n')).toEqual({ price: 1.25 })
    expect(() => read('{"price":1,"size":nan}')).toThrow(SyntaxError)
  })
})

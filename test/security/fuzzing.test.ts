import { readFileSync } from 'node:fs'
import fc from 'fast-check'
import { expect, test } from 'vitest'
import { userFunctions } from '../../src/cep/functions.js'
import { planScript } from '../../src/cep/plan/statement.js'
import { openInput } from '../../src/cli/files/input-file.js'
import { Codec } from '../../src/gateways/mqtt/packets.js'
import { CovercastError } from '../../src/protocol/errors.js'
import { saved } from '../cli/scratch.js'

const examples = ['queries', 'patterns'].flatMap((page) => {
  const text = readFileSync(new URL(`../../docs/${page}.md`, import.meta.url), 'utf8')
  return [...text.matchAll(/```sql\n(.*?)```/gs)].map(([, sql]) => sql.match(/'[^']*'|--.*\n|[\w.]+|[^\w\s]+/g))
})
const words = [...new Set(examples.flat()), "'", '"', '/*', '\0', '1e999', '-1', '0', '99999999999', '__proto__']
const edit = fc.tuple(fc.nat(1000), fc.nat(2), fc.array(fc.constantFrom(...words), { maxLength: 2 }))

test('a damaged statement is planned, or refused with a reason', () => {
  const outcomes = { planned: 0, refused: 0 }
  const survives = (example, edits) => {
    const tokens = [...example]
    for (const [at, removed, added] of edits) tokens.splice(at % tokens.length, removed, ...added)
    try {
      planScript(tokens.join(' '), userFunctions())
      outcomes.planned++
    } catch (error) {
      if (!(error instanceof CovercastError)) throw new Error(tokens.join(' '), { cause: error })
      outcomes.refused++
    }
  }
  const edits = fc.array(edit, { minLength: 1, maxLength: 2 })
  fc.assert(fc.property(fc.constantFrom(...examples), edits, survives), { seed: 7, numRuns: 5000 })
  expect(Math.min(outcomes.planned, outcomes.refused)).toBeGreaterThan(50)
})

test.each([
  ['subqueries', `${'SELECT * FROM ('.repeat(20_000)}SELECT * FROM t${')'.repeat(20_000)}`],
  [
    'pattern groups',
    `SELECT * FROM t MATCH_RECOGNIZE (PATTERN (${'('.repeat(20_000)}A${')'.repeat(20_000)}) DEFINE A AS a)`,
  ],
  ['unions', Array(20_000).fill('SELECT * FROM t').join(' UNION ALL ')],
  [
    'repeats',
    'SELECT * FROM t MATCH_RECOGNIZE (ORDER BY ts MEASURES A.a AS a PATTERN (((A{1000}){1000}){1000}) WITHIN 1 MINUTE DEFINE A AS a)',
  ],
])('endless %s are refused', (_, sql) => {
  expect(() => planScript(sql, userFunctions())).toThrow(CovercastError)
})

test('an MQTT packet of random bytes is read, or refused as malformed', () => {
  const body = fc.array(fc.oneof(fc.nat(3), fc.nat(42), fc.nat(255)), { maxLength: 30, size: 'max' })
  const survives = (version, first, body) => {
    const bytes = Buffer.from([first, body.length, ...body])
    try {
      return typeof Object.assign(new Codec(), { version }).decode(bytes, 0, 2, bytes.length).cmd === 'string'
    } catch (error) {
      return error instanceof CovercastError
    }
  }
  fc.assert(fc.property(fc.constantFrom(4, 5), fc.nat(255), body, survives), { seed: 7, numRuns: 10_000 })
})

test.each(['csv', 'jsonl', 'json'])('a damaged .%s file gives rows, bad rows, or a reason', async (extension) => {
  const pieces = [
    'a,b\n',
    '1,2\n',
    '{"a":1}',
    '[',
    ']',
    '{',
    ',',
    ';',
    '\t',
    '"',
    '""',
    '\\',
    '\r',
    '\n',
    '\0',
    '\ufeff',
    '1e999',
  ]
  const survives = async (parts) => {
    try {
      const file = await openInput(saved(`data.${extension}`, parts.join('')), {}, () => {})
      for await (const rows of file.rows())
        for (const { json, fault } of rows) expect(fault ?? json).toBeTypeOf('string')
    } catch (error) {
      if (!(error instanceof CovercastError)) throw error
    }
  }
  const parts = fc.array(fc.constantFrom(...pieces), { maxLength: 20, size: 'max' })
  await fc.assert(fc.asyncProperty(parts, survives), { seed: 7, numRuns: 40 })
})

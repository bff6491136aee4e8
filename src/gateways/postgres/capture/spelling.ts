import pg from 'pg'
import { isTooDeep } from '../../../broker-node/publishing/checks.js'
import { JSON_DEPTH_LIMIT } from '../../../protocol/record.js'

/** Turns PostgreSQL's text for a value into JSON. The snapshot and the stream both give that text. */
export type Speller = (text: string) => string

/** Pins that text down, whatever the database's or the role's own settings. */
export const SPELLING_SETTINGS = `SET DateStyle = ISO; SET TimeZone = UTC; SET IntervalStyle = iso_8601;
  SET bytea_output = hex; SET extra_float_digits = 3`

/** A double gives back any decimal of so many digits. */
const EXACT_DIGITS = 15
/** A longer spelling may be beyond a double's range. */
const LONGEST_NUMBER = 300
const PLAIN = /^[ !#-[\]-~]*$/
const TEXT_ARRAY_OID: number = 1009
const { builtins } = pg.types

/** Most text needs no escapes, and finding that out is cheaper than JSON.stringify. */
const asText: Speller = (text) => (PLAIN.test(text) ? `"${text}"` : JSON.stringify(text))
const asItIs: Speller = (text) => text
const isNumber = (text: string): boolean => text !== 'NaN' && !text.endsWith('Infinity')

/** Whole numbers of any size are exact in Covercast. A decimal that a reader's double would round goes as text. */
const asDecimal: Speller = (text) => {
  const isExact =
    text.length <= EXACT_DIGITS ||
    (text.length < LONGEST_NUMBER &&
      (!text.includes('.') || text.replace(/^[-0.]+|0+$|\./g, '').length <= EXACT_DIGITS))
  return isExact && isNumber(text) ? text : `"${text}"`
}

const asFloat: Speller = (text) => (isNumber(text) ? text : `"${text}"`)

/** `infinity`, and years before 1 or after 9999, stay as they are. */
const asTimestamp =
  (zone: string, zoneLength: number): Speller =>
  (text) =>
    text[10] === ' ' && !text.endsWith('BC')
      ? `"${text.slice(0, 10)}T${text.slice(11, text.length - zoneLength)}${zone}"`
      : `"${text}"`

/** Line breaks can stand only between its tokens. A document nested deeper than an event may be goes as text. */
const asJson: Speller = (text) => {
  const goesAsText = text.length > JSON_DEPTH_LIMIT && isTooDeep(`[[[[[[[${text}]]]]]]]`)
  return goesAsText ? asText(text) : text.replace(/[\n\r]/g, ' ')
}

const BUILT_IN: [number, Speller][] = [
  [builtins.BOOL, (text) => (text === 't' ? 'true' : 'false')],
  ...[builtins.INT2, builtins.INT4, builtins.INT8, builtins.OID].map((oid): [number, Speller] => [oid, asItIs]),
  [builtins.FLOAT4, asFloat],
  [builtins.FLOAT8, asFloat],
  [builtins.NUMERIC, asDecimal],
  [builtins.TIMESTAMP, asTimestamp('', 0)],
  [builtins.TIMESTAMPTZ, asTimestamp('Z', '+00'.length)],
  [builtins.JSON, asJson],
  [builtins.JSONB, asJson],
  [builtins.BYTEA, (text) => `"${Buffer.from(text.slice(2), 'hex').toString('base64')}"`],
]

type Nested = string | null | Nested[]

function arrayOf(spell: Speller): Speller {
  const parse: (text: string) => Nested = pg.types.getTypeParser(TEXT_ARRAY_OID)
  const write = (item: Nested): string =>
    item === null ? 'null' : typeof item === 'string' ? spell(item) : `[${item.map(write).join(',')}]`
  return (text) => write(parse(text))
}

const TYPE_QUERY = `
  SELECT typbasetype AS base, CASE WHEN typoutput = 'array_out'::regproc AND typdelim = ',' THEN typelem END AS element
  FROM pg_type WHERE oid = $1`

/** Finds how each type is spelt, looking through domains and arrays. */
export class Spellers {
  private readonly byOid = new Map(BUILT_IN)

  constructor(private readonly client: pg.Client) {}

  async of(oid: number): Promise<Speller> {
    if (!this.byOid.has(oid)) {
      const { base, element } = (await this.client.query(TYPE_QUERY, [oid])).rows[0] ?? {}
      this.byOid.set(oid, base ? await this.of(base) : element ? arrayOf(await this.of(element)) : asText)
    }
    return this.byOid.get(oid)!
  }
}

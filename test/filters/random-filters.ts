import fc from 'fast-check'

// Few fields and values, so that filters often overlap, and events often sit on their edges.
const FIELDS = ['a', 'b', 'c', 'n.x', 'n.y', 'length', '$subject']
const NUMBERS = [-2, -0.5, 0, 1, 2, 2.5, 3, 7, 10, 9007199254740992n, 9007199254740993n, -9007199254740993n]
const TEXTS = ['', 'a', 'ab', 'abc', 'b', 'ba', '7', '007', '2.5', '10', 'é', '\uffff', '😀', 'a😀', 'red car', "it's"]
const OPERATORS = ['=', '=', '<>', '<', '<=', '>', '>=']

const quoted = (text) => `'${text.replaceAll("'", "''")}'`
const spaced = (...parts) =>
  fc.tuple(...parts.map((part) => (typeof part === 'string' ? fc.constant(part) : part))).map((all) => all.join(' '))
const listOf = (item) => fc.array(item, { minLength: 1, maxLength: 5 }).map((items) => `(${items.join(', ')})`)

const field = fc.constantFrom(...FIELDS)
const operand = fc.oneof(
  { weight: 12, arbitrary: field },
  fc.constantFrom('lower(a)', 'a + b', 'abs(c)', 'tags[0]', '$data', 'coalesce(b, 1)'),
)
const number = fc.constantFrom(...NUMBERS).map(String)
const text = fc.constantFrom(...TEXTS).map(quoted)
const literal = fc.oneof(
  { weight: 6, arbitrary: number },
  { weight: 4, arbitrary: text },
  fc.constantFrom('TRUE', 'FALSE', 'NULL'),
)
const operator = fc.constantFrom(...OPERATORS)
const not = fc.constantFrom('', '', '', 'NOT')
const time = fc.constantFrom("TIMESTAMP '2024-01-01T00:00:00Z'", "TIMESTAMP '2024-01-02T00:00:00Z'")
const circle = fc
  .tuple(fc.constantFrom(0, 1, 89.9, -2), fc.constantFrom(0, 2, 179.9, -180, 359), fc.boolean())
  .map(([lat, lon, first]) =>
    first ? `geo_distance(${lat}, ${lon}, lat, lon)` : `geo_distance(lat, lon, ${lat}, ${lon})`,
  )

const atom = fc.oneof(
  { weight: 6, arbitrary: spaced(operand, operator, literal) },
  spaced(literal, operator, operand),
  spaced(field, operator, field),
  { weight: 2, arbitrary: spaced(operand, not, 'BETWEEN', number, 'AND', number) },
  spaced(operand, not, 'BETWEEN', text, 'AND', text),
  spaced(number, 'BETWEEN', field, 'AND', field),
  { weight: 3, arbitrary: spaced(operand, not, 'IN', fc.oneof(listOf(number), listOf(text), listOf(literal))) },
  {
    weight: 3,
    arbitrary: spaced(
      operand,
      not,
      fc.constantFrom('LIKE', 'LIKE', 'LIKE', 'ILIKE'),
      fc.tuple(fc.constantFrom(...TEXTS), fc.constantFrom('%', '%', '', '_', '%c')).map((two) => quoted(two.join(''))),
    ),
  },
  spaced(operand, 'IS', not, 'NULL'),
  spaced(field, 'IS', not, fc.constantFrom('TRUE', 'FALSE')),
  field,
  spaced(literal, not, 'IN tags'),
  fc.constantFrom('red', 'CAR red', 'ab', '7', '').map((words) => `contains_words(a, '${words}')`),
  spaced(circle, operator, fc.constantFrom('0', '120000', '250000', '3e7')),
  spaced(fc.constantFrom('$time', 'c', 'CAST(c AS TIMESTAMP)'), operator, time),
  spaced(
    fc.constantFrom('$time', 'c'),
    not,
    'BETWEEN',
    fc.oneof(time, fc.constantFrom('b', '1704067200')),
    'AND',
    time,
  ),
  spaced(time, operator, field),
  spaced('$time', operator, fc.constantFrom("'2024-01-01'", '1704067200', '1704153600000')),
  fc.constantFrom('TRUE', 'FALSE', 'NULL', "regexp_like(b, '^a')", 'any_match(tags, t -> t > 2)'),
)

const joined = (part, word) => fc.array(part, { minLength: 2, maxLength: 4 }).map((all) => `(${all.join(` ${word} `)})`)

/** Texts of filters from all over the language. */
export const anyFilter = fc.letrec((tie) => ({
  filter: fc.oneof(
    { maxDepth: 3 },
    { weight: 4, arbitrary: atom },
    { weight: 3, arbitrary: joined(tie('filter'), 'AND') },
    joined(tie('filter'), 'OR'),
    tie('filter').map((inner) => `NOT (${inner})`),
  ),
})).filter

const scalar = fc.oneof(
  { weight: 5, arbitrary: fc.constantFrom(...NUMBERS, 1.5, 8, -0, 2 ** 53, 1e300, Infinity, 1704067200) },
  {
    weight: 5,
    arbitrary: fc.constantFrom(...TEXTS, '7.0', '9007199254740993', 'aa', 'Red  CAR', '\ue000', '2024-01-02'),
  },
  fc.constantFrom(true, false, null, [], {}),
)
const sparse = (fields) => fc.record(fields, { requiredKeys: [] })

/** Data and envelopes with missing fields, numeric text, big integers and values of the wrong type. */
export const anyEvent = fc.record({
  data: fc.oneof(
    {
      weight: 20,
      arbitrary: sparse({
        a: scalar,
        b: scalar,
        c: scalar,
        length: scalar,
        n: fc.oneof({ weight: 5, arbitrary: sparse({ x: scalar, y: scalar }) }, scalar),
        tags: fc.oneof({ weight: 5, arbitrary: fc.array(scalar, { maxLength: 3 }) }, scalar),
        lat: fc.constantFrom(0, 1, '2', 89.5, 90, 91, -2),
        lon: fc.constantFrom(0, '1', 2, -1, 180, -179.5, 181, 360, -358, 720),
      }),
    },
    scalar,
  ),
  envelope: sparse({
    subject: fc.constantFrom(...TEXTS),
    timeMs: fc.constantFrom(1704067199999, 1704067200000, 1704100000000, 1704153600000),
  }),
})

/** Whole numbers below a limit, the same for the same seed. */
export function dice(seed) {
  let state = Math.imul(seed, 0x9e3779b1)
  return (limit) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0
    return Math.floor((state / 2 ** 32) * limit)
  }
}

import type { Dice } from './dice.js'

export const TYPES = ['trades', 'quotes', 'alarms']
const KEYS = ['a', 'b', 'c']

export interface Data {
  x: number
  key: string
}

/** A subscription's text, and beside it the same choice as plain code that owes nothing to the product. */
export interface Selection {
  types: string[]
  filter: string
  takes(type: string, data: Data): boolean
}

/** Few enough values that filters often cover and adjoin each other, and that events often have equal bytes. */
export function randomSelection(dice: Dice, types = randomTypes(dice)): Selection {
  const [low, high, key] = [dice.between(0, 9), dice.between(3, 9), dice.pick(KEYS)]
  const [filter, test] = dice.pick<[string, (data: Data) => boolean]>([
    ['', () => true],
    [`x > ${low}`, ({ x }) => x > low],
    [`x = ${low}`, ({ x }) => x === low],
    [`x BETWEEN ${low} AND ${low + 2}`, ({ x }) => x >= low && x <= low + 2],
    [`key = '${key}'`, (data) => data.key === key],
    [`key IN ('a', '${key}') AND x < ${high}`, (data) => ['a', key].includes(data.key) && data.x < high],
    [`key <> '${key}' OR x = ${high}`, (data) => data.key !== key || data.x === high],
    [`x * x > ${high * 7}`, ({ x }) => x * x > high * 7],
  ])
  const { takes } = everythingOf(types)
  // Some results of queries have neither field.
  return { types, filter, takes: (type, data) => takes(type, data) && (filter === '' || 'x' in data) && test(data) }
}

export function everythingOf(types: string[]): Selection {
  return { types, filter: '', takes: (type) => types[0] === '*' || types.includes(type) }
}

function randomTypes(dice: Dice): string[] {
  return dice.chance(0.1) ? ['*'] : [...new Set([dice.pick(TYPES), ...TYPES.filter(() => dice.chance(0.15))])]
}

/** The text is spelt in ways that parsing and printing it again would not keep. */
export function randomEvent(dice: Dice, paddingBytes = 0): { data: Data; json: string } {
  const data = { x: dice.between(0, 9), key: dice.pick(KEYS) }
  const extra = dice.pick(['', '', ' ', ', "n": 12345678901234567890123', ',"é":"\\u00e9 😀"'])
  const rest = paddingBytes > 0 ? `,"padding":"${'.'.repeat(paddingBytes)}"` : extra
  return { data, json: `{"x":${data.x}${dice.pick(['', '.0'])},"key":"${data.key}"${rest}}` }
}

/** A connected mesh, often with cycles, and trees of leaves on it, some with a second hub. */
export function randomTopology(dice: Dice): string {
  const names = Array.from({ length: dice.between(1, 5) }, (_, index) => `p${index}`)
  const chains = ['p0']
  const earlier = (index: number): string => names[dice.between(0, index - 1)]!
  for (let index = 1; index < names.length; index++) {
    for (const other of new Set([earlier(index), ...(dice.chance(0.5) ? [earlier(index)] : [])])) {
      chains.push(`${names[index]} ${dice.chance(0.2) ? '=' : '-'} ${other}`)
    }
  }
  for (let count = dice.between(0, 4); count > 0; count--) {
    const index = names.push(`leaf${count}`) - 1
    for (const hub of new Set([earlier(index), ...(dice.chance(0.5) ? [earlier(index)] : [])])) {
      chains.push(`${names[index]} > ${hub}`)
    }
  }
  return chains.join(', ')
}

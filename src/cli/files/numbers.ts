export type DecimalMark = 'point' | 'comma'

/** As JSON spells numbers, with an exponent short enough that the number is finite. */
const PLAIN = /^-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?[012]?\d?\d)?$/
const PLAIN_WITH_COMMA = /^-?(?:0|[1-9]\d{0,99})(?:,\d+)?$/

const spelling = (thousands: string, decimal: string) =>
  new RegExp(
    `^(0|[1-9]\\d*|[1-9]\\d{0,2}([${thousands}' ’])\\d{3}(?:\\2\\d{3})*)?(?:[${decimal}](\\d*))?([eE][+-]?\\d+)?$`,
  )
const SPELLINGS = { point: spelling(',', '.'), comma: spelling('.', ',') }

/** -5, (5) and 5- are all minus five. A plus before many digits is a telephone number. */
const SIGNED = /^(?:[-−](.+)|\((.+)\)|(.+)-|\+(?![\d ]{7,}$)(.+))$/

export const isPlainNumber = (cell: string): boolean => PLAIN.test(cell)

/** The number in a cell as JSON spells it, digit for digit, or undefined if the cell is not a number. */
export function numberIn(cell: string, mark: DecimalMark): string | undefined {
  if (mark === 'point' && PLAIN.test(cell)) return cell
  if (mark === 'comma' && PLAIN_WITH_COMMA.test(cell)) return cell.replace(',', '.')
  const text = cell.replace(/[\u00a0\u2009\u202f\uff08-\uff19]/g, (wide) => wide.normalize('NFKC'))
  const signed = SIGNED.exec(text)
  const negated = signed?.[1] ?? signed?.[2] ?? signed?.[3]
  const [, whole, , fraction, exponent = ''] = SPELLINGS[mark].exec(negated ?? signed?.[4] ?? text) ?? []
  if (!whole && !fraction) return
  const json = `${negated ? '-' : ''}${whole?.replace(/\D/g, '') ?? 0}${fraction ? `.${fraction}` : ''}${exponent}`
  return Number.isFinite(Number(json)) ? json : undefined
}

export const isNumber = (cell: string): boolean => Boolean(numberIn(cell, 'point') ?? numberIn(cell, 'comma'))

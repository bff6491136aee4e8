import { printLiteral } from '../../../filters/printer.js'
import { both } from '../../../security/access.js'
import type { Shares } from './orders.js'

/** One filter for a part's events of these types. */
export function shareOf(types: readonly string[], shares: Shares): string {
  const byType = new Map(shares)
  const filters = types.map((type) => byType.get(type) ?? '')
  if (new Set(filters).size <= 1) return filters[0] ?? ''
  return types.map((type, at) => both(`$type = ${printLiteral(type)}`, filters[at]!)).join(' OR ')
}

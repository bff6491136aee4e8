import { DELETED, EARLY, PARTIAL, REVISION, type Row } from './row.js'

const MARK_FIELDS = [
  [REVISION, '_revision'],
  [PARTIAL, '_partial'],
  [EARLY, '_early'],
  [DELETED, '_deleted'],
] as const

/** A result as users see it: its marks, where it has any, are fields. */
export function resultData({ data, marks }: Row): unknown {
  if (marks === 0) return data
  const fields = MARK_FIELDS.filter(([mark]) => marks & mark).map(([, name]) => [name, true])
  return { ...(data as object), ...Object.fromEntries(fields) }
}

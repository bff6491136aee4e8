import * as z from 'zod'
import { CovercastError, messageOf } from '../../protocol/errors.js'

export const errorSchema = z.object({ code: z.string(), message: z.string() })

const STATUSES = new Map([
  ['unauthorized', 401],
  ['forbidden', 403],
  ['not_found', 404],
  ['conflict', 409],
  ['too_large', 413],
  ['unsupported_type', 415],
  ['refused', 422],
  ['limit', 429],
  ['internal', 500],
  ['closed', 503],
  ['unreachable', 503],
  ['database_unavailable', 503],
  ['uncertain', 503],
  ['again', 503],
  ['timeout', 504],
  ['store_failed', 507],
  ['disk_full', 507],
])

/** Any other error that is raised on purpose is the caller's own. */
export function answerTo(error: unknown): { status: number; body: z.infer<typeof errorSchema> } {
  const message = messageOf(error)
  if (error instanceof CovercastError)
    return { status: STATUSES.get(error.code) ?? 400, body: { code: error.code, message } }
  const { statusCode: status = 500 } = error as { statusCode?: number }
  const code = [...STATUSES].find(([, known]) => known === status)?.[0] ?? 'bad_request'
  return { status, body: { code, message } }
}

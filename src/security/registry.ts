import * as z from 'zod'
import type { Principal } from '../protocol/principal.js'
import { formatTime } from '../protocol/time.js'
import { statements } from './grants.js'
import { GrantError, publicKeySchema } from './signing.js'

const joinSchema = z.object({
  id: z.string(),
  holder: publicKeySchema,
  at: z.number(),
  /** Kept only by a leaf, as its hub does not take its word. */
  evidence: z.tuple([z.string(), z.string()]).optional(),
})
/** Who used an invitation. */
export type Join = z.infer<typeof joinSchema>

/** A join, or a statement signed by the authority. */
export const entrySchema = z.union([z.string(), joinSchema])
export type Entry = z.infer<typeof entrySchema>

/**
 * What has happened to grants since they were signed. Entries may come in any order and more than once: a revocation
 * is for good, the longest renewal counts, and so does the first join. It checks no signature.
 */
export class Registry {
  private readonly revocations = new Map<string, string>()
  private readonly renewals = new Map<string, { text: string; expiresAt: number }>()
  private readonly joins = new Map<string, Join>()

  /** Whether the statement would change anything. */
  isNews(text: string): boolean {
    const statement = statements.peek(text)
    if (this.revocations.has(statement.id)) return false
    return statement.act === 'revoked' || statement.expiresAt > (this.renewals.get(statement.id)?.expiresAt ?? 0)
  }

  addStatement(text: string): boolean {
    if (!this.isNews(text)) return false
    const statement = statements.peek(text)
    if (statement.act === 'renewed') this.renewals.set(statement.id, { text, expiresAt: statement.expiresAt })
    else {
      this.revocations.set(statement.id, text)
      this.renewals.delete(statement.id)
      this.joins.delete(statement.id)
    }
    return true
  }

  /** With `overrules`, another holder gives way even if it came first. */
  addJoin(join: Join, overrules = false): boolean {
    const known = this.joins.get(join.id)
    const first = !known || join.at < known.at || (join.at === known.at && join.holder < known.holder)
    if (this.revocations.has(join.id) || !(first || (overrules && join.holder !== known.holder))) return false
    this.joins.set(join.id, join)
    return true
  }

  holderOf(id: string): string | undefined {
    return this.joins.get(id)?.holder
  }

  renewalOf(id: string): string | undefined {
    return this.renewals.get(id)?.text
  }

  expiryOf({ id, expiresAt }: Pick<Principal, 'id' | 'expiresAt'>): number {
    return Math.max(expiresAt, this.renewals.get(id)?.expiresAt ?? 0)
  }

  /** Why the grant does not stand, or not for this holder. Undefined if it does. */
  refusalOf(principal: Principal, nowMs: number, holder?: string): GrantError | undefined {
    const { id, name } = principal
    if (this.revocations.has(id)) return new GrantError('revoked', `The grant of "${name}" has been revoked.`)
    if (holder !== undefined && holder !== (this.holderOf(id) ?? holder)) {
      return new GrantError(
        'used',
        `The invitation for "${name}" has been used by someone else. Have it revoked, and ask for a new one.`,
      )
    }
    const expiresAt = this.expiryOf(principal)
    if (nowMs < expiresAt) return undefined
    return new GrantError(
      'expired',
      `The grant of "${name}" expired at ${formatTime(expiresAt)}. "covercast renew" extends it.`,
    )
  }

  statements(): string[] {
    return [...this.revocations.values(), ...[...this.renewals.values()].map(({ text }) => text)]
  }

  entries(): Entry[] {
    return [...this.statements(), ...this.joins.values()]
  }
}

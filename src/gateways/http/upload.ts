import * as z from 'zod'
import type { Client } from '../../client/client.js'
import type { PublishOptions } from '../../client/event.js'
import { CovercastError, messageOf } from '../../protocol/errors.js'
import { isForbidding } from '../../security/access.js'
import { answerTo } from './failures.js'

const LISTED_REFUSALS = 1000

export const receiptSchema = z.object({
  stored: z.number().describe('A repeat of a recent id counts as stored'),
  refused: z.number(),
  refusals: z
    .array(
      z.object({ line: z.number().describe('Or the place in a batch, from 1'), code: z.string(), reason: z.string() }),
    )
    .describe(`The first ${LISTED_REFUSALS}`),
})
type Receipt = z.infer<typeof receiptSchema>

/** The events of one request, each of which is stored or refused by itself. */
export class Upload {
  private readonly client: Client
  private readonly receipt: Receipt = { stored: 0, refused: 0, refusals: [] }
  private status = 200
  private lastListed = Number.POSITIVE_INFINITY
  private unsettled = 0
  private settled: (() => void) | undefined

  constructor(client: Client) {
    this.client = client
  }

  publish(line: number, type: string, json: string, options: PublishOptions | undefined): void {
    this.unsettled++
    this.client.publishJson(type, json, options).then(this.stored, (error) => {
      this.refuse(line, error)
      this.settle()
    })
  }

  refuse(line: number, error: unknown): void {
    const reason = messageOf(error).replace('The event was refused: ', '')
    const { status, body } = answerTo(isForbidding(reason) ? new CovercastError('forbidden', reason) : error)
    // A failure that is not the caller's outranks the others, since it is worth trying again.
    if (this.status === 200 || status > 422) this.status = status
    this.receipt.refused++
    if (line > this.lastListed) return
    this.receipt.refusals.push({ line, code: body.code, reason })
    if (this.receipt.refusals.length < 2 * LISTED_REFUSALS) return
    this.keepFirst()
    this.lastListed = this.receipt.refusals.at(-1)!.line
  }

  async outcome(): Promise<{ status: number; receipt: Receipt }> {
    if (this.unsettled > 0) await new Promise<void>((resolve) => (this.settled = resolve))
    this.keepFirst()
    return { status: this.status, receipt: this.receipt }
  }

  private readonly stored = (): void => {
    this.receipt.stored++
    this.settle()
  }

  private settle(): void {
    if (--this.unsettled === 0) this.settled?.()
  }

  private keepFirst(): void {
    this.receipt.refusals.sort((a, b) => a.line - b.line).splice(LISTED_REFUSALS)
  }
}

import { createHash, createHmac } from 'node:crypto'
import { once } from 'node:events'
import type { IncomingMessage, OutgoingHttpHeaders } from 'node:http'
import { finished } from 'node:stream/promises'
import type { Event } from '../../client/event.js'
import { enveloped } from '../../client/event-text.js'
import { messageOf } from '../../protocol/errors.js'
import type { Askers } from '../../protocol/principal.js'
import type { WebhookSpec } from '../../protocol/webhooks.js'

export type SignedSpec = WebhookSpec & { secret: string; owners: Askers }

export interface FailedTry {
  reason: string
  /** How long the receiver has asked to be left alone. */
  retryAfterMs?: number
}

/** The same at every try, and after a restart. The time tells apart two logs that a broker has had. */
function idOf(name: string, { source, position, timeMs, type, id }: Event): string {
  const digest = createHash('sha256').update(JSON.stringify([name, source, position, timeMs, type, id]))
  return `msg_${digest.digest('hex').slice(0, 32)}`
}

/** As Standard Webhooks has them, and then the envelope. */
function headersOf({ name, secret }: SignedSpec, event: Event, body: string, nowMs: number): OutgoingHttpHeaders {
  const id = idOf(name, event)
  const timestamp = Math.floor(nowMs / 1000)
  const key = Buffer.from(secret.slice('whsec_'.length), 'base64')
  const signature = createHmac('sha256', key).update(`${id}.${timestamp}.${body}`).digest('base64')
  return {
    'content-type': 'application/json',
    'user-agent': 'Covercast',
    'webhook-id': id,
    'webhook-timestamp': timestamp,
    'webhook-signature': `v1,${signature}`,
    'covercast-type': encodeURIComponent(event.type),
  }
}

/** Makes one try. Redirects are failures: following one would let the receiver choose the target. */
export async function post(
  spec: SignedSpec,
  event: Event,
  nowMs: number,
  stop: AbortSignal,
): Promise<FailedTry | undefined> {
  const url = new URL(spec.url)
  const { request } =
    url.protocol === 'https:' ? process.getBuiltinModule('node:https') : process.getBuiltinModule('node:http')
  const body = spec.envelope ? enveloped(event) : event.json
  let timer: NodeJS.Timeout | undefined
  try {
    const sent = request(url, { method: 'POST', headers: headersOf(spec, event, body, nowMs), signal: stop })
    timer = setTimeout(() => sent.destroy(new Error(`no answer in ${spec.timeout / 1000} s`)), spec.timeout)
    const [response] = await once(sent.on('error', () => {}).end(body), 'response')
    await finished(response.resume()).catch(() => {})
    return failureIn(response, nowMs)
  } catch (error) {
    return { reason: messageOf(error) || String((error as NodeJS.ErrnoException).code) }
  } finally {
    clearTimeout(timer)
  }
}

function failureIn({ statusCode = 0, headers }: IncomingMessage, nowMs: number): FailedTry | undefined {
  if (statusCode >= 200 && statusCode < 300) return undefined
  const after = headers['retry-after'] ?? ''
  return {
    reason: `status ${statusCode}${statusCode < 400 ? ', and redirects are not followed' : ''}`,
    retryAfterMs: (/^\d+$/.test(after) ? Number(after) * 1000 : Date.parse(after) - nowMs) || undefined,
  }
}

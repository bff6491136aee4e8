import { once } from 'node:events'
import type { OutgoingHttpHeaders, ServerResponse } from 'node:http'
import type { FastifyReply } from 'fastify'
import * as z from 'zod'
import { type Event, UNDECODED } from '../../../client/event.js'
import { enveloped } from '../../../client/event-text.js'
import type { ReadOptions, ResumableSubscription, Subscription } from '../../../client/subscription.js'
import type { Routes } from '../app.js'
import { answerTo } from '../failures.js'
import { filter, flag, nameParams, typesParams } from './selection.js'

const HEARTBEAT_MS = 15_000
const WRITE_CHARACTERS = 64 * 1024
const LINE_BREAK = /\r\n?|\n/g
const HEADERS = { 'content-type': 'text/event-stream', 'cache-control': 'no-store', 'x-accel-buffering': 'no' }

const response = {
  200: { description: 'Server-sent events', content: { 'text/event-stream': { schema: z.string() } } },
}

const querystring = z.strictObject({
  filter,
  since: z.string().optional().describe('Replays from "start", a duration ago such as "1h", or an ISO 8601 time'),
  cursor: z.string().optional().describe('As the Last-Event-ID header, which overrides it'),
  envelope: flag.describe('Wraps the data with its type, subject, id, time, source and position'),
  limit: z.coerce.number().int().positive().optional().describe('Ends the stream after this many events'),
  snapshot: flag.describe('Starts with the latest event of each key'),
  slow: z.enum(['all', 'latest', 'drop']).optional().describe('What a reader that falls behind gets'),
  key: z.string().optional().describe('The key for snapshot and slow'),
  keep: z.coerce.number().optional().describe('How many events slow=drop holds'),
})

const headers = z.looseObject({
  'last-event-id': z.string().optional().describe('Goes on after the event with this id'),
})

export const streamRoutes: Routes = (app, { stopping }) => {
  app.get(
    '/v1/events/:type',
    {
      exposeHeadRoute: false,
      schema: { summary: 'Stream the events that match', params: typesParams, querystring, headers, response },
    },
    async ({ client, params, query: { filter, envelope, limit, ...options }, headers }, reply) => {
      const isResumable = !options.snapshot && (options.slow ?? 'all') === 'all'
      const cursor = headers['last-event-id'] || options.cursor
      await new EventStream(reply, stopping, { envelope, limit, isResumable, isUndecoded: !envelope }).serve(
        (reading) =>
          client.subscribe(params.type, filter, { ...options, ...reading, cursor, raw: envelope || UNDECODED }),
      )
    },
  )
  app.get(
    '/v1/tables/:name/changes',
    {
      exposeHeadRoute: false,
      schema: {
        summary: "Stream a table's rows, and then every change to them",
        params: nameParams,
        querystring: querystring.pick({ filter: true, envelope: true, limit: true }),
        response,
      },
    },
    async ({ client, params, query }, reply) => {
      await new EventStream(reply, stopping, query).serve((reading) =>
        client.tables.watch(params.name, query.filter, reading),
      )
    },
  )
}

/** A subscription as server-sent events. It is read only as fast as the socket drains, so a backlog stays in the log. */
class EventStream {
  private readonly out: ServerResponse
  private readonly ending = new AbortController()
  private subscription: ResumableSubscription | undefined
  private isWaiting = false

  constructor(
    private readonly reply: FastifyReply,
    private readonly stopping: AbortSignal,
    private readonly options: { envelope?: boolean; limit?: number; isResumable?: boolean; isUndecoded?: boolean },
  ) {
    this.out = reply.raw
  }

  async serve(subscribe: (options: ReadOptions) => Promise<Subscription<Event<unknown>>>): Promise<void> {
    const end = (): void => this.ending.abort()
    if (this.out.closed || this.stopping.aborted) end()
    this.out.once('close', end)
    this.stopping.addEventListener('abort', end, { signal: this.ending.signal })
    const subscription = await subscribe({ signal: this.ending.signal, onGap: (gap) => this.tell('gap', gap) })
    if (this.options.isResumable) this.subscription = subscription as ResumableSubscription
    this.reply.hijack()
    this.out.writeHead(200, { ...(this.reply.getHeaders() as OutgoingHttpHeaders), ...HEADERS })
    this.beat('subscribed')
    const heartbeat = setInterval(() => this.isWaiting || this.beat('alive'), HEARTBEAT_MS)
    try {
      let left = this.options.limit ?? Number.POSITIVE_INFINITY
      for await (const events of subscription.batches()) {
        await this.write(events.length > left ? events.slice(0, left) : events)
        left -= events.length
        if (left > 0) continue
        clearInterval(heartbeat)
        break
      }
    } catch (error) {
      if (!this.ending.signal.aborted) this.tell('failure', answerTo(error).body)
    } finally {
      clearInterval(heartbeat)
      if (this.out.writableNeedDrain && this.ending.signal.aborted) this.out.destroy()
      else this.out.end()
    }
  }

  private async write(events: Event[]): Promise<void> {
    let text = ''
    for (const event of events) {
      const json = this.options.envelope ? enveloped(event) : event.json
      const data = json.includes('\n') || json.includes('\r') ? json.replace(LINE_BREAK, '\ndata: ') : json
      text += this.subscription ? `id: ${this.subscription.cursor(event)}\ndata: ${data}\n\n` : `data: ${data}\n\n`
      if (text.length < WRITE_CHARACTERS && event !== events.at(-1)) continue
      if (!this.out.write(text, this.options.isUndecoded ? 'latin1' : 'utf8')) await this.drained()
      text = ''
    }
  }

  private async drained(): Promise<void> {
    this.isWaiting = true
    await once(this.out, 'drain', { signal: this.ending.signal })
    this.isWaiting = false
  }

  /** An id with no data raises no event, but moves the reader's place on where nothing has matched. */
  private beat(comment: string): void {
    this.out.write(`: ${comment}\n${this.subscription ? `id: ${this.subscription.cursor()}\n` : ''}\n`)
  }

  private tell(kind: string, fields: object): void {
    this.out.write(`event: ${kind}\ndata: ${JSON.stringify(fields)}\n\n`)
  }
}

import type { FastifyReply, FastifyRequest } from 'fastify'
import * as z from 'zod'
import type { PublishOptions } from '../../../client/event.js'
import { CovercastError } from '../../../protocol/errors.js'
import type { Routes } from '../app.js'
import { chunksOf, isJsonLines, linesOf, piecesOf, type Text, textOf, wholeBody } from '../bodies.js'
import { binaryCloudEvent, type CloudEvent, cloudEventsIn, structuredCloudEvent } from '../cloud-events.js'
import { receiptSchema, Upload } from '../upload.js'
import { flag } from './selection.js'

const LINES = /^application\/(?:x-)?(?:nd-?json|jsonl|json-?lines)$/
const STRUCTURED = 'application/cloudevents+json'
const BATCH = 'application/cloudevents-batch+json'
/** A form is what curl and Python call a body unless they are told otherwise. */
const JSON_OR_LINES = /^(?:|text\/plain|application\/(?:x-www-form-urlencoded|octet-stream)|.*[/+]json)$/

const querystring = z.strictObject({
  subject: z.string().optional().describe('What the events are about'),
  id: z.string().optional().describe('A repeat is not stored again. For JSON Lines, ":" and the line number are added'),
  time: z.string().optional().describe('ISO 8601, or since the epoch'),
  deleted: flag.describe("Removes each event's key from a compacted type"),
})

const response = {
  200: receiptSchema.describe('All is stored'),
  422: receiptSchema.describe('Some are refused, and the rest are stored'),
}

const config = { readsBody: true }

function bodyOf(...consumes: string[]) {
  return { consumes, body: z.unknown() }
}

export const publishRoutes: Routes = (app) => {
  // Bodies are read here, as bytes, so that no event is written anew.
  app.removeAllContentTypeParsers()
  app.addContentTypeParser('*', (_request, _body, done) => done(null))
  app.post(
    '/v1/events/:type',
    {
      config,
      schema: {
        summary: 'Publish JSON, JSON Lines or CloudEvents',
        params: z.object({ type: z.string() }),
        querystring,
        ...bodyOf('application/json', 'application/x-ndjson', STRUCTURED, BATCH),
        response,
      },
    },
    (request, reply) => {
      const options = Object.keys(request.query).length > 0 ? request.query : undefined
      return publish(request, reply, request.params.type, options)
    },
  )
  app.post(
    '/v1/events',
    {
      config,
      schema: { summary: 'Publish CloudEvents, each under its own type', ...bodyOf(STRUCTURED, BATCH), response },
    },
    (request, reply) => publish(request, reply),
  )
}

async function publish(request: FastifyRequest, reply: FastifyReply, type?: string, options?: PublishOptions) {
  const upload = new Upload(request.client)
  const media = (request.headers['content-type'] ?? '').split(';', 1)[0]!.trim().toLowerCase()
  if (media === STRUCTURED || media === BATCH || 'ce-specversion' in request.headers) {
    await publishCloudEvents(request, media, upload, type)
  } else if (type === undefined) {
    throw new CovercastError('unsupported_type', 'Only CloudEvents name their own type. Post to /v1/events/TYPE.')
  } else if (LINES.test(media)) {
    await publishLines(request, linesOf(chunksOf(request.raw), request.hold), upload, type, options)
  } else if (JSON_OR_LINES.test(media)) {
    const body = await wholeBody(request.raw, request.hold)
    const text = isJsonLines(body) ? undefined : textOf(body)
    if (text === undefined) await publishLines(request, linesOf(piecesOf(body)), upload, type, options)
    else if (typeof text === 'string') upload.publish(1, type, text, options)
    else upload.refuse(1, text)
  } else {
    throw new CovercastError('unsupported_type', 'Send application/json, application/x-ndjson or CloudEvents.')
  }
  const { status, receipt } = await upload.outcome()
  return reply.code(status).type('application/json').send(JSON.stringify(receipt))
}

async function publishLines(
  { client }: FastifyRequest,
  body: AsyncIterable<Text[]>,
  upload: Upload,
  type: string,
  options?: PublishOptions,
) {
  let line = 0
  const add = (text: Text): void => {
    line++
    if (typeof text !== 'string') upload.refuse(line, text)
    else if (text.trim() !== '') {
      const own = options?.id === undefined ? options : { ...options, id: `${options.id}:${line}` }
      upload.publish(line, type, text.endsWith('\r') ? text.slice(0, -1) : text, own)
    }
  }
  try {
    for await (const lines of body) {
      lines.forEach(add)
      await client.ready()
    }
  } catch (error) {
    // The caller must still learn how much was stored.
    upload.refuse(line + 1, error)
  }
}

async function publishCloudEvents({ raw, client, hold }: FastifyRequest, media: string, upload: Upload, type?: string) {
  const body = await wholeBody(raw, hold)
  const add = (line: number, read: () => CloudEvent): void => {
    try {
      const { json, options } = read()
      upload.publish(line, type ?? options.cloudEvent.type, json, options)
    } catch (error) {
      upload.refuse(line, error)
    }
  }
  if (media !== STRUCTURED && media !== BATCH) return add(1, () => binaryCloudEvent(raw.headers, body))
  const text = textOf(body)
  if (typeof text !== 'string') return upload.refuse(1, text)
  for (const [index, one] of (media === BATCH ? cloudEventsIn(text) : [text]).entries()) {
    add(index + 1, () => structuredCloudEvent(one))
    await client.ready()
  }
}

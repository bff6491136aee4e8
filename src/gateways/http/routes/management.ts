import * as z from 'zod'
import {
  type CaptureOptions,
  type ConnectorKind,
  captureInfoSchema,
  captureSpecSchema,
  type SinkOptions,
  sinkInfoSchema,
  sinkSpecSchema,
} from '../../../protocol/connectors.js'
import { durableInfoSchema } from '../../../protocol/durables.js'
import { fieldsSchema } from '../../../protocol/fields.js'
import { stringifyJson } from '../../../protocol/json.js'
import { appliedSchema, applyRequestSchema, queryDetailsSchema, queryInfoSchema } from '../../../protocol/queries.js'
import { statusSchema } from '../../../protocol/status.js'
import type { App, Routes } from '../app.js'
import { filter, flag, nameParams as params, typesParams } from './selection.js'

const done = { 204: z.undefined().describe('Done') }

export const managementRoutes: Routes = (app) => {
  app.get(
    '/v1/status',
    { schema: { summary: "The broker's links, subscriptions and neighbours", response: { 200: statusSchema } } },
    ({ client }) => client.status(),
  )
  app.get(
    '/v1/durables',
    { schema: { summary: 'List durable subscriptions and groups', response: { 200: z.array(durableInfoSchema) } } },
    ({ client }) => client.durables.list(),
  )
  app.get(
    '/v1/tables/:name',
    {
      schema: {
        summary: "A table's rows, as of one moment",
        params,
        querystring: z.strictObject({ filter }),
        response: { 200: z.array(z.record(z.string(), z.unknown())) },
      },
      // Rows may hold bigints.
      serializerCompiler: () => stringifyJson,
    },
    ({ client, params, query }) => client.tables.get(params.name, query.filter),
  )
  app.get(
    '/v1/fields/:type',
    {
      schema: {
        summary: 'The paths and kinds of value seen lately',
        params: typesParams,
        response: { 200: fieldsSchema },
      },
    },
    ({ client, params }) => client.fields(params.type),
  )
  queryRoutes(app)
  connectorRoutes(app, 'capture', captureSpecSchema, captureInfoSchema)
  connectorRoutes(app, 'sink', sinkSpecSchema, sinkInfoSchema)
}

function connectorRoutes(app: App, kind: ConnectorKind, body: z.ZodType, info: z.ZodType): void {
  const kinds = `${kind}s` as const
  app.post(
    `/v1/${kinds}`,
    { schema: { summary: `Add a PostgreSQL ${kind}`, body, response: done } },
    async ({ client, body }, reply) => {
      await client[kinds].add(body as CaptureOptions & SinkOptions)
      return reply.code(204).send(undefined)
    },
  )
  app.get(`/v1/${kinds}`, { schema: { summary: `List ${kinds}`, response: { 200: z.array(info) } } }, ({ client }) =>
    client[kinds].list(),
  )
  app.delete(
    `/v1/${kinds}/:name`,
    { schema: { summary: `Remove a ${kind}`, params, querystring: z.strictObject({ force: flag }), response: done } },
    async ({ client, params, query }, reply) => {
      await client[kinds].remove(params.name, query)
      return reply.code(204).send(undefined)
    },
  )
}

function queryRoutes(app: App): void {
  // Callers often leave the content type to their tool. No SQL starts with a brace or a quote.
  const parseJson = app.getDefaultJsonParser('error', 'error')
  app.removeAllContentTypeParsers()
  app.addContentTypeParser<string>('*', { parseAs: 'string' }, (request, text, parsed) =>
    /^\s*[{"]/.test(text) ? parseJson(request, text, parsed) : parsed(null, text),
  )
  app.post(
    '/v1/queries',
    {
      schema: {
        summary: 'Create or change queries and tables, given as SQL text or in JSON',
        querystring: z.strictObject({ dryRun: flag }),
        body: z.union([applyRequestSchema, z.string()], 'Send SQL as text, or as {"sql": …}'),
        response: { 200: z.array(appliedSchema) },
      },
    },
    ({ client, body, query }) => {
      const { sql, dryRun } = typeof body === 'string' ? { sql: body, dryRun: false } : body
      return client.queries.apply(sql, { dryRun: dryRun || query.dryRun })
    },
  )
  app.get(
    '/v1/queries',
    { schema: { summary: 'List queries and tables', response: { 200: z.array(queryInfoSchema) } } },
    ({ client }) => client.queries.list(),
  )
  app.get(
    '/v1/queries/:name',
    { schema: { summary: 'One query, with its text and plan', params, response: { 200: queryDetailsSchema } } },
    ({ client, params }) => client.queries.show(params.name),
  )
  for (const [method, path, verb, summary] of [
    ['POST', '/pause', 'pause', 'Pause a query'],
    ['POST', '/resume', 'resume', 'Resume a query'],
    ['DELETE', '', 'remove', 'Remove a query'],
  ] as const) {
    app.route({
      method,
      url: `/v1/queries/:name${path}`,
      schema: { summary, params, response: done },
      handler: async ({ client, params }, reply) => {
        await client.queries[verb](params.name)
        return reply.code(204).send(undefined)
      },
    })
  }
}

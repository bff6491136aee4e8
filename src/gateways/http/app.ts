import { setMaxListeners } from 'node:events'
import cors from '@fastify/cors'
import swagger from '@fastify/swagger'
import { fastify } from 'fastify'
import {
  jsonSchemaTransform,
  serializerCompiler,
  validatorCompiler,
  type ZodTypeProvider,
} from 'fastify-type-provider-zod'
import type { BrokerNode } from '../../broker-node/broker-node.js'
import type { Client } from '../../client/client.js'
import { CovercastError } from '../../protocol/errors.js'
import type { Callers } from './callers.js'
import { answerTo, errorSchema } from './failures.js'
import { type Hold, Holdings } from './holdings.js'
import { libraryRoute } from './routes/library.js'
import { managementRoutes } from './routes/management.js'
import { publishRoutes } from './routes/publish.js'
import { streamRoutes } from './routes/stream.js'

declare module 'fastify' {
  interface FastifyRequest {
    /** With the caller's rights. It is shared with the caller's other requests, so it is never to be closed. */
    client: Client
    /** Counts bytes of its body that are kept in memory. */
    hold: Hold
  }
  interface FastifyContextConfig {
    /** The route needs no token, and has no `client`. */
    open?: boolean
    /** The route reads its body itself, and tells `hold` what it keeps. */
    readsBody?: boolean
  }
}

export interface RouteContext {
  node: BrokerNode
  /** Aborts when the server stops. Answers that never end by themselves must end then. */
  stopping: AbortSignal
}

export type App = ReturnType<typeof bareApp>
export type Routes = (app: App, context: RouteContext) => void | Promise<void>

/** Names are percent-encoded in a path, at up to nine characters for one. */
const NAME_LIMIT = 16 * 1024

/** For any body but one of events. */
const BODY_LIMIT_BYTES = 1024 * 1024

function bareApp() {
  return fastify({ bodyLimit: BODY_LIMIT_BYTES, routerOptions: { maxParamLength: NAME_LIMIT } })
    .setValidatorCompiler(validatorCompiler)
    .setSerializerCompiler(serializerCompiler)
    .withTypeProvider<ZodTypeProvider>()
}

export async function createApp(
  context: RouteContext,
  callers: Callers,
  origins: readonly string[],
  moreRoutes: Routes[],
): Promise<App> {
  const app = bareApp()
  setMaxListeners(0, context.stopping)
  answerFailures(app, context)
  if (origins.length > 0) await app.register(cors, { origin: [...origins], methods: '*', maxAge: 600 })
  identifyCallers(app, callers, context)
  await describe(app)
  for (const routes of [publishRoutes, streamRoutes, managementRoutes, libraryRoute, ...moreRoutes])
    await app.register(async (scope) => routes(scope.withTypeProvider<ZodTypeProvider>(), context))
  await app.ready()
  return app
}

function answerFailures(app: App, { node }: RouteContext): void {
  app.setErrorHandler((error, _request, reply) => {
    const { status, body } = answerTo(error)
    node.system.meters.refusals.http.add(body.code)
    if (status === 401) reply.header('www-authenticate', 'Bearer')
    return reply.code(status).send(body)
  })
}

function identifyCallers(app: App, callers: Callers, { node }: RouteContext): void {
  const holdings = new Holdings(node)
  app.decorateRequest('client').decorateRequest('hold')
  app.addHook('onRequest', async (request, reply) => {
    reply.header('x-content-type-options', 'nosniff')
    // Here and not in a handler, before which a stranger's body would be read.
    if (request.is404)
      throw new CovercastError('not_found', `There is no such ${request.method} route. /v1/openapi.json lists them.`)
    if (request.routeOptions.config.open || reply.raw.closed) return
    const { client, release } = callers.borrow(request.headers.authorization)
    reply.raw.once('close', release)
    request.client = await client
    request.hold = holdings.open(node.holderOf(request.client), reply.raw)
    const { headers } = request
    const bodyBytes = headers['transfer-encoding'] ? BODY_LIMIT_BYTES : Number(headers['content-length'] ?? 0)
    if (bodyBytes > 0 && !request.routeOptions.config.readsBody) request.hold(Math.min(bodyBytes, BODY_LIMIT_BYTES))
  })
}

async function describe(app: App): Promise<void> {
  await app.register(swagger, {
    openapi: {
      openapi: '3.1.0',
      info: { title: 'Covercast', version: '1' },
      components: { securitySchemes: { token: { type: 'http', scheme: 'bearer' } } },
      security: [{ token: [] }, {}],
    },
    transform: ({ schema, ...route }) => {
      const response = { ...(schema?.response as object), default: errorSchema.describe('What went wrong') }
      return jsonSchemaTransform({ ...route, schema: { hide: !schema?.summary, ...schema, response } })
    },
  })
  app.get('/v1/openapi.json', { config: { open: true } }, () => app.swagger())
}

import { readFile } from 'node:fs/promises'
import { createRequire } from 'node:module'
import { pathToFileURL } from 'node:url'
import * as z from 'zod'
import type { App, Routes } from '../gateways/http/app.js'
import { forestRequestSchema, recentRequestSchema, trialRequestSchema } from '../protocol/inspection.js'
import { filterMarks } from './filter-marks.js'

/** Where the build puts the page. It is found from the package's entry point, so that the sources find it too. */
const PAGE_FOLDER = new URL('../console/', pathToFileURL(createRequire(import.meta.url).resolve('covercast')))

const FILES = [
  ['/', 'index.html', 'text/html'],
  ['/console/main.js', 'main.js', 'text/javascript'],
  ['/console/main.css', 'main.css', 'text/css'],
  ['/console/icon.svg', 'icon.svg', 'image/svg+xml'],
] as const

const PAGE_HEADERS = {
  'content-security-policy': [
    "default-src 'none'",
    ...['script', 'style', 'img', 'connect'].map((kind) => `${kind}-src 'self'`),
    ...['base-uri', 'form-action', 'frame-ancestors'].map((directive) => `${directive} 'none'`),
    "require-trusted-types-for 'script'",
  ].join('; '),
  'referrer-policy': 'no-referrer',
  'cross-origin-opener-policy': 'same-origin',
  'cache-control': 'no-cache',
}

/** The page holds no data, so it needs no token. All that it asks for does. */
export const consoleRoutes: Routes = (app, { node }) => {
  for (const [path, file, type] of FILES) {
    app.get(path, { config: { open: true } }, async (_request, reply) => {
      const bytes = await readFile(new URL(file, PAGE_FOLDER))
      return reply.headers(PAGE_HEADERS).type(`${type}; charset=utf-8`).send(bytes)
    })
  }
  app.get('/console/api/broker', () => ({ name: node.name }))
  inspectionRoutes(app)
}

function inspectionRoutes(app: App): void {
  const querystring = z.object({ broker: z.string().optional() })
  for (const what of ['overlay', 'types', 'alerts'] as const) {
    app.get(`/console/api/${what}`, ({ client }) => client.inspection[what]())
  }
  app.get('/console/api/demands', { schema: { querystring } }, ({ client, query }) =>
    client.inspection.demands(query.broker),
  )
  app.post('/console/api/forest', { schema: { querystring, body: forestRequestSchema } }, ({ client, body, query }) =>
    client.inspection.forest(body, query.broker),
  )
  app.post('/console/api/recent', { schema: { body: recentRequestSchema } }, ({ client, body }) =>
    client.inspection.recent(body),
  )
  app.post('/console/api/trial', { schema: { body: trialRequestSchema } }, ({ client, body }) =>
    client.inspection.trial(body),
  )
  app.post('/console/api/marks', { schema: { body: recentRequestSchema.omit({ limit: true }) } }, ({ client, body }) =>
    filterMarks(client, body.types, body.filter),
  )
}

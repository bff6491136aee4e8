import { createReadStream } from 'node:fs'
import { createRequire } from 'node:module'
import type { Routes } from '../app.js'

/** The client library, for pages that have no bundler. */
export const libraryRoute: Routes = (app) => {
  app.get('/v1/covercast.js', { config: { open: true } }, (_request, reply) =>
    reply.type('text/javascript').send(createReadStream(createRequire(import.meta.url).resolve('covercast/browser'))),
  )
}

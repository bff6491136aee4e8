import { CovercastError } from '../../protocol/errors.js'
import type { Routes } from '../http/app.js'

const OPEN = { config: { open: true } }

/** For probes, which show no token and learn nothing, and for Prometheus, which needs the right to ask for the status. */
export const metricsRoutes: Routes = (app, { node, stopping }) => {
  const load = async () => new (await import('./exposition.js')).Exposition(node)
  let exposition: ReturnType<typeof load> | undefined
  app.get('/healthz', OPEN, () => ({ status: 'ok' }))
  app.get('/readyz', OPEN, () => {
    if (stopping.aborted) throw new CovercastError('closed', 'The broker is stopping.')
    if (node.system.isFailingToStore) throw new CovercastError('unreachable', 'The broker cannot store events.')
    if (node.store.lease?.status.replication === 'waiting')
      throw new CovercastError('unreachable', 'The database is waiting for a synchronous replica.')
    return { status: 'ready' }
  })
  app.get('/metrics', async ({ client }, reply) => {
    const status = await client.status()
    exposition ??= load()
    const { contentType, text } = await (await exposition).scrape(status)
    return reply.type(contentType).send(text)
  })
}

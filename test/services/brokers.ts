import { onTestFinished } from 'vitest'
import { startBroker } from '../../src/index.js'

export { gathered } from './takeovers.js'

/** A broker in this process, with its log in a database. */
export async function serveOn(store: string, options = {}, finished = onTestFinished) {
  const broker = await startBroker({ name: 'a', store, listen: '127.0.0.1:0', ...options })
  finished(() => broker.stop())
  return broker
}

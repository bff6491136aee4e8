import { once } from 'node:events'
import { createServer as createHttpServer } from 'node:http'
import { createServer } from 'node:net'
import { text as readText } from 'node:stream/consumers'
import { createParser } from 'eventsource-parser'
import { startBroker } from '../../src/index.js'
import { later } from '../runner/cleanups.js'

export { dial, eventually, newNetwork } from '../security/network.js'

export async function serve(options = {}) {
  const broker = await startBroker({ memory: !options.dataDir, listen: '127.0.0.1:0', ...options })
  later(() => broker.stop())
  return broker
}

export async function ask(broker, path, init = {}) {
  const response = await fetch(broker.httpUrl + path, init)
  const text = await response.text()
  return { status: response.status, body: text ? JSON.parse(text) : undefined }
}

export const post = (broker, path, body, type = 'application/json', headers = {}) =>
  ask(broker, path, { method: 'POST', body, headers: { 'content-type': type, ...headers } })

/** Gathers server-sent events until it is closed. */
export async function stream(broker, path, headers = {}) {
  const closing = new AbortController()
  const response = await fetch(broker.httpUrl + path, { headers, signal: closing.signal })
  const events = []
  const parser = createParser({ onEvent: (event) => events.push(event) })
  let text = ''
  const ended = (async () => {
    for await (const chunk of response.body.pipeThrough(new TextDecoderStream())) {
      text += chunk
      parser.feed(chunk)
    }
  })().catch(() => {})
  later(() => closing.abort())
  return { events, ended, data: () => events.map(({ data }) => data), text: () => text, close: () => closing.abort() }
}

/** The first of some free ports in a row, found by holding them all for a moment. */
export async function freePorts(count) {
  for (;;) {
    const held = []
    const hold = (port) =>
      new Promise((resolve) => {
        const server = createServer().on('error', () => resolve(undefined))
        server.listen(port, '127.0.0.1', () => resolve(held.push(server) && server.address().port))
      })
    const first = await hold(0)
    while (held.length < count && first < 65_000 && (await hold(first + held.length)));
    await Promise.all(held.map((server) => new Promise((resolve) => server.close(resolve))))
    if (held.length === count) return first
  }
}

/** A webhook's target on loopback. `answer` is given each request, and returns a status, or nothing to keep it waiting. */
export async function receiver(answer = (_request, _response) => 204) {
  const requests = []
  const server = createHttpServer(async (incoming, response) => {
    const request = { path: incoming.url, headers: incoming.headers, body: await readText(incoming) }
    requests.push(request)
    const status = answer(request, response)
    if (status) response.writeHead(status).end()
  })
  const url = `http://127.0.0.1:${await listening(server)}/hook`
  return { url, requests, bodies: () => requests.map(({ body }) => body) }
}

export async function listening(server) {
  await once(server.listen(0, '127.0.0.1'), 'listening')
  later(() => server.close().closeAllConnections())
  return server.address().port
}

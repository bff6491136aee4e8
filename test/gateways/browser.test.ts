import { readFileSync } from 'node:fs'
import { createServer } from 'node:http'
import type { Browser } from 'playwright-core'
import { afterAll, beforeEach, expect, test } from 'vitest'
import { later } from '../runner/cleanups.js'
import { chromiumPath, launch, NO_CHROMIUM } from './chromium.js'
import { dial, eventually, listening, newNetwork, serve } from './http-harness.js'

let browser: Browser
beforeEach(async ({ skip }) => {
  skip(!chromiumPath, NO_CHROMIUM)
  browser ??= await launch()
})
afterAll(() => browser?.close())

/** A site that serves its own copy of the library. */
async function openSite() {
  const site = createServer(({ url }, response) => {
    const isScript = url === '/covercast.js'
    response.setHeader('content-type', isScript ? 'text/javascript' : 'text/html')
    response.end(isScript ? readFileSync('dist/browser/covercast.js') : '<!doctype html>')
  })
  const origin = `http://127.0.0.1:${await listening(site)}`
  const page = await browser.newPage()
  later(() => page.close())
  await page.goto(origin)
  // As text, since the test runner would rewrite an import in a function.
  const run = (body) => page.evaluate(`(async () => { ${body} })()`)
  return { origin, run }
}

test('a page publishes, subscribes and queries, and goes on at another broker when its own stops', async () => {
  const { origin, run } = await openSite()
  const b = await serve({ allowOrigins: [origin] })
  const a = await serve({ allowOrigins: [origin], peers: [b.address] })
  await run(`
    const { connect } = await import('${a.httpUrl}/v1/covercast.js')
    window.client = await connect(['ws://${a.httpAddress}', '${b.httpUrl}'])
    await client.queries.apply('CREATE QUERY high AS SELECT * FROM t WHERE n > 1998')
    const events = await client.subscribe(['high', 'u'])
    window.got = []
    ;(async () => { for await (const { json } of events) got.push(json) })()
    const pad = 'é'.repeat(500)
    await Promise.all(Array.from({ length: 2000 }, (_, n) => client.publish('t', n < 1999 ? { n, pad } : { n })))`)
  await eventually(async () => expect(await run('return got')).toEqual(['{"n":1999}']))
  await a.stop()
  const long = JSON.stringify('ü😀'.repeat(300_000))
  await (await dial(b)).publishJson('u', long)
  await eventually(async () => expect(await run('return got.length')).toBe(2))
  expect(await run('return got[1]')).toBe(long)
  await run('await client.close()')
})

test('a page of another origin cannot reach an open broker, by any way', async () => {
  const { run } = await openSite()
  const broker = await serve()
  const outcome = await run(`
    const { connect } = await import('/covercast.js')
    await fetch('${broker.httpUrl}/v1/events/t', { method: 'POST', mode: 'no-cors', body: '1' }).catch(() => {})
    const read = await fetch('${broker.httpUrl}/v1/status').then(() => 'read', () => 'barred')
    const dials = ['${broker.httpAddress}', '${broker.address}'].map((to) => connect('ws://' + to).then(() => 'in', (error) => error.code))
    return [read, ...(await Promise.all(dials))]`)
  expect(outcome).toEqual(['barred', 'unreachable', 'unreachable'])
  expect((await (await dial(broker)).fields('t')).eventsSeen).toBe(0)
})

test('in a network a page has the rights of its token', async () => {
  const { origin, run } = await openSite()
  const net = await newNetwork()
  const broker = await serve({ join: await net.invite('broker', 'a'), allowOrigins: [origin] })
  const token = await net.token('page', { rights: { publish: [{ type: 't', filter: '' }] } })
  const outcome = await run(`
    const { connect } = await import('/covercast.js')
    const codeOf = (promise) => promise.then(() => 'done', (error) => error.code)
    const client = await connect('${broker.httpUrl}', { token: '${token}' })
    return Promise.all([connect('${broker.httpUrl}'), client.publish('t', 1), client.subscribe('t')].map(codeOf))`)
  expect(outcome).toEqual(['unauthorized', 'done', 'forbidden'])
})

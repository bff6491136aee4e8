import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { chromiumPath, launch, NO_CHROMIUM } from '../gateways/chromium.js'
import { dial, eventually, newNetwork, serve } from '../gateways/http-harness.js'
import { later } from '../runner/cleanups.js'

const MARKUP = '<img src=x onerror=alert(1)><script>alert(2)</script>'

test('the page needs no token, and may load nothing from elsewhere', async () => {
  const broker = await serve({ join: await (await newNetwork()).invite('broker', 'a') })
  const { status, headers } = await fetch(broker.httpUrl)
  expect(status).toBe(200)
  expect(headers.get('content-security-policy')).toMatch(/^default-src 'none'; script-src 'self'; style-src 'self';/)
  expect((await fetch(`${broker.httpUrl}/console/api/overlay`)).status).toBe(401)
})

describe.skipIf(!chromiumPath)(chromiumPath ? 'in Chromium' : NO_CHROMIUM, () => {
  let browser = undefined as Awaited<ReturnType<typeof launch>> | undefined
  beforeAll(async () => {
    browser = await launch()
  })
  afterAll(() => browser.close())

  /** The test fails if the page throws, or breaks its security policy. */
  async function open(broker, view = '') {
    const page = await browser.newPage()
    const faults = []
    const urls = []
    page.on('pageerror', (error) => faults.push(error.message))
    page.on('console', (message) => /Policy|Trusted/.test(message.text()) && faults.push(message.text()))
    page.on('request', (request) => urls.push(request.url()))
    later(async () => {
      await page.close()
      expect(faults).toEqual([])
    })
    await page.goto(`${broker.httpUrl}/#${view}`)
    const shows = (name, text) =>
      eventually(async () => expect(await page.getByRole('region', { name }).innerText()).toMatch(text))
    const press = (name) => page.getByRole('button', { name, exact: true }).click()
    return { page, urls, shows, press, box: (name) => page.getByRole('textbox', { name }) }
  }

  test('the overlay and the forest are reached by keyboard, and a lost site is seen to hold a query back', async () => {
    const hub = await serve({ name: 'hub' })
    const site = await serve({ name: 'site', hub: hub.address })
    const [atHub, atSite] = [await dial(hub), await dial(site)]
    await Promise.all(['p > 10', 'p > 20'].map((filter) => atHub.subscribe('t', filter)))
    await atHub.queries.apply('CREATE QUERY big AS SELECT * FROM t WHERE p > 30')
    await atSite.publish('t', { p: 31 })
    await atHub.queries.apply("CREATE QUERY local WITH (at = 'sources') AS SELECT * FROM t")
    const { page, shows } = await open(hub)
    await shows('Links', /hub – site\s+up/)

    await page.keyboard.press('2')
    await shows('Covering forest of t', /p > 10\s+announced\s+p > 20\s+p > 30/)
    await page.getByRole('button', { name: 'p > 10' }).press('Enter')
    await shows('Covering forest of t', /announced$/)

    await site.stop()
    await page.keyboard.press('1')
    await shows('Links', /hub – site\s+down/)
    await page.keyboard.press('4')
    await page.getByText(/The log of site is holding time back .* out of reach/).waitFor()
    await page.getByRole('link', { name: 'local' }).click()
    await shows('1 part', /site\s+its own events\s+unreachable/)
  })

  test('the tail shows text as text, marks faults in the filter at their place, and samples a flood', async () => {
    const broker = await serve()
    const client = await dial(broker)
    await client.publishJson('trades', `{"symbol":"IBM","price":182,"n":9007199254740993,"note":"${MARKUP}"}`)
    const { page, shows, box } = await open(broker, 'events?type=trades')
    await shows('Live tail', `9007199254740993,"note":"${MARKUP}"`)
    await page.getByRole('img', { name: 'Time chart of price' }).waitFor()

    const marks = (filter, texts) =>
      box('Filter')
        .fill(filter)
        .then(() => eventually(async () => expect(await page.locator('mark').allTextContents()).toEqual(texts)))
    await marks('price > AND n < 5', ['AND'])
    await marks('prise > 1 OR symbol = "IBM"', ['prise', '"IBM"'])
    expect(await page.locator('.remarks').innerText()).toMatch(/did you mean price.*for text write 'IBM'/s)

    await marks("symbol = 'KO'", [])
    await shows('Live tail', 'Nothing has matched yet')
    await Promise.all(['KO', 'IBM'].map((symbol) => client.publish('trades', { symbol, price: 60 })))
    await shows('Live tail', /Data\s[^{]*\{"symbol":"KO","price":60\}$/)

    await eventually(async () => {
      await Promise.all(Array.from({ length: 1000 }, (_, price) => client.publish('trades', { symbol: 'KO', price })))
      expect(await page.getByText('sampling', { exact: true }).count()).toBe(1)
    })
    expect(await page.locator('.event').count()).toBeLessThanOrEqual(100)
  })

  test('a query is tried on history, applied, seen to raise an alert and reject a row, and removed', async () => {
    const broker = await serve()
    const client = await dial(broker)
    const reading = (machine) => client.publish('temps', { machine, v: 90, ts: Date.now() })
    await reading('earlier')
    const { page, shows, press, box } = await open(broker, 'queries')
    const sql = `CREATE QUERY hot WITH (lateness = '0s') AS
      SELECT machine, state FROM temps ALERT (PARTITION BY machine ORDER BY ts RAISE WHEN v > 80)`
    await box('SQL').fill(sql)
    await box('SQL').press('Control+Enter')
    await shows('Trial results', /earlier\s+raised/)
    expect(await client.queries.list()).toEqual([])

    await press('Apply')
    await shows('Latest results', 'None are stored')
    await Promise.all([reading(MARKUP), client.publish('temps', { machine: 'untimed' })])
    await shows('Rejected rows', /its time, ts, is missing/)
    await page.getByRole('link', { name: 'Alerts' }).click()
    await shows('Open alerts', MARKUP)

    await page.goBack()
    await box('SQL').fill(sql.replace('80', '85'))
    await press('Apply')
    await page.getByRole('dialog').getByText('is discarded').waitFor()
    await press('Cancel')
    expect((await client.queries.show('hot')).sql).toBe(sql)
    await press('Remove…')
    await press('Remove')
    await eventually(async () => expect(await client.queries.list()).toEqual([]))
  })

  test('in a network it asks for a token, keeps it out of URLs, and shows only what the grant allows', async () => {
    const network = await newNetwork()
    const broker = await serve({ join: await network.invite('broker', 'a') })
    const client = await dial(broker)
    await Promise.all(['fx', 'rates'].map((desk) => client.publish('trades', { desk })))
    const token = await network.token('fx', { rights: { subscribe: [{ type: 'trades', filter: "desk = 'fx'" }] } })
    const { page, urls, shows, press, box } = await open(broker)
    const signIn = (text) =>
      page
        .getByLabel('Token')
        .fill(text)
        .then(() => press('Sign in'))
    await signIn('mistyped')
    await page.getByRole('alert').waitFor()
    await signIn(token)
    await page.getByText('does not allow seeing the network').waitFor()
    await page.getByRole('link', { name: 'Events' }).click()
    await shows('Live tail', /Data\s[^{]*\{"desk":"fx"\}$/)
    await box('Filter').fill("dask = 'fx'")
    await page.getByText('did you mean desk').waitFor()

    await network.revoke('fx', broker)
    await page.getByRole('alert').getByText('revoked').waitFor()
    expect(urls.filter((url) => url.includes(token.trim()) || !url.startsWith(broker.httpUrl))).toEqual([])
  })
})

// Loads an installed package's console in a browser, for .ci/check-install. Its arguments are a Node and the command.
import { deepStrictEqual } from 'node:assert'
import { spawn } from 'node:child_process'
import { createInterface } from 'node:readline'
import { chromiumPath, launch, NO_CHROMIUM } from '../gateways/chromium.js'

if (!chromiumPath) throw new Error(NO_CHROMIUM)
const [node, command] = process.argv.slice(2)
const demo = spawn(node, [command, 'demo', 'iot', '--watch'], {
  stdio: ['ignore', 'pipe', 'inherit'],
  timeout: 120_000,
})
process.on('exit', () => demo.kill())
const [url, browser] = await Promise.all([consoleUrl(), launch()])
const page = await browser.newPage()
const faults = []
page.on('pageerror', (error) => faults.push(error.message))
page.on('response', (response) => response.status() >= 400 && faults.push(`${response.status()} ${response.url()}`))
await page.goto(url)
// Only the page's script, answered by the brokers, can draw this.
await page.locator('.graph .node').nth(3).waitFor()
deepStrictEqual(faults, [])
await browser.close()
process.exit()

async function consoleUrl() {
  for await (const line of createInterface({ input: demo.stdout })) {
    const url = line.match(/The console is at (\S+)/)?.[1]
    if (url) return url
  }
  throw new Error('The demo ended before it printed the address of its console.')
}

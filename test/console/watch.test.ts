import { expect, test } from 'vitest'
import { eventually, start } from '../cli/command.js'

test('a watched demo prints the address of a console, and goes on publishing', async () => {
  const demo = start(['demo', 'iot', '--watch'])
  await eventually(() => expect(demo.stdout).toMatch(/The console is at \S+\n/))
  const [, url] = demo.stdout.match(/The console is at (\S+)/)
  expect(await (await fetch(url)).text()).toContain('<title>Covercast</title>')
  const readings = await fetch(`${url}/v1/events/readings?limit=3`)
  expect((await readings.text()).match(/"sensor"/g)).toHaveLength(3)
  expect((await demo.stop()).stderr).toBe('')
})

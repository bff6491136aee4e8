import { expect, test } from 'vitest'
import { covercast } from './command.js'

async function demo(name) {
  const { stdout, stderr, status } = await covercast(['demo', name])
  expect({ stderr, status }).toEqual({ stderr: '', status: 0 })
  const shares = [...stdout.matchAll(/(\d+) events; flooding would have sent (\d+)/g)].map(
    ([, sent, all]) => sent / all,
  )
  expect(shares).toHaveLength(3)
  expect(Math.min(...shares)).toBeGreaterThan(0)
  expect(Math.max(...shares)).toBeLessThan(0.25)
  return { stdout, alerts: stdout.match(/\nAlerts\n(.*?)\n\n/s)[1].split('\n') }
}

test.concurrent('the stocks demo finds each dip and each sweep that was planted, and no other', async () => {
  const { stdout, alerts } = await demo('stocks')
  expect(alerts).toEqual(
    ['V-shape: TSLA', 'V-shape: NVDA', 'V-shape: IBM', '25000 MSFT', '25000 KO'].map((text) =>
      expect.stringContaining(text),
    ),
  )
  expect(stdout).toContain('london: 7 subscriptions, 3 announced, 4 kept at home')
})

test.concurrent('the IoT demo finds each fault that was planted, and no other', async () => {
  const { stdout, alerts } = await demo('iot')
  expect(alerts).toEqual(
    [
      'overheating: north-07',
      '06:44 silent: south-12',
      '07:05 pressure alarm raised: pumphouse-03',
      '07:20 pressure alarm cleared: pumphouse-03',
      'overheating: pumphouse-15',
    ].map((text) => expect.stringContaining(text)),
  )
  expect(stdout).toMatch(/office: \d+ subscriptions, \d+ announced, [4-9] kept at home/)
})

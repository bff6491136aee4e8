import { mkdtemp, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { BrokerProcess } from './broker-process.js'
import { surviveOutages } from './outages.js'

test.concurrent.each(['kill', 'freeze'] as const)(
  'nothing is lost or repeated through a %s of the relay, the hub, the subscriber’s broker and the origin',
  async (outage) => {
    expect(Object.keys(await surviveOutages(outage))).toEqual(['relay', 'hub', 'home'])
  },
)

test('a second broker on a data folder in use refuses, and names the first', async ({ onTestFinished }) => {
  const folder = await mkdtemp(join(tmpdir(), 'covercast-'))
  const [first, second] = [new BrokerProcess('first', folder), new BrokerProcess('second', folder)]
  onTestFinished(async () => {
    await Promise.all([first.kill(), second.kill()])
    await rm(folder, { recursive: true })
  })
  await first.start()
  await expect(second.start()).rejects.toThrow(/Exit status [1-9].*in use.*"first"/)
})

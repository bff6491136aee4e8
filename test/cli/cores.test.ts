import { existsSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { connect, startBroker } from '../../dist/src/index.js'
import { newNetwork } from '../security/network.js'
import { covercast, eventually, start } from './command.js'
import { newFolder } from './scratch.js'

const SQL = `CREATE QUERY q WITH (parallelism = 2) AS
  SELECT k, twice(sum(v) OVER (PARTITION BY k ROWS UNBOUNDED PRECEDING)) AS total FROM t`
const KEYS = Array.from({ length: 10 }, (_, k) => k)

function isAlive(pid) {
  try {
    // A process whose parent was killed may be left for a while as a zombie.
    return !/^\d+ \(.*\) Z/.test(readFileSync(`/proc/${pid}/stat`, 'utf8'))
  } catch {
    return false
  }
}

test.runIf(process.platform === 'linux')(
  'workers join a secured network, are started again, end with their broker, and give their state back',
  async () => {
    const network = await newNetwork()
    const [folder, invitation, user] = [
      newFolder(),
      await network.invite('broker', 'a'),
      await network.invite('client', 'me'),
    ]
    const functions = join(folder, 'functions.mjs')
    writeFileSync(functions, 'export const twice = (x) => 2 * x')
    const flags = ['--data', join(folder, 'data'), '--join', invitation, '--functions', functions, '--no-http']
    const serve = async (cores) => {
      const broker = await start(['serve', '--listen', '127.0.0.1:0', '--cores', cores, ...flags]).says(
        /listening on \S+\n/,
      )
      return { broker, client: await connect(broker.stderr.match(/listening on (\S+)/)[1], { invitation: user }) }
    }
    const workerPid = () =>
      Number(readFileSync(join(folder, 'data/workers/2/holder.txt'), 'utf8').match(/process (\d+)/)[1])
    const round = async (client, total) => {
      const results = await client.subscribe('q', `total = ${total}`, { since: 'start' })
      await Promise.all(KEYS.map((k) => client.publish('t', { k, v: 1 })))
      const keys = []
      for await (const { data } of results) if (keys.push(data.k) === KEYS.length) break
      expect(keys.sort()).toEqual(KEYS)
    }

    const first = await serve('2')
    expect((await first.client.queries.apply(SQL))[0].brokers.sort()).toEqual(['a', 'a/2'])
    await round(first.client, 2)
    process.kill(workerPid(), 'SIGKILL')
    await round(first.client, 4)
    await first.client.close()
    await first.broker.stop('SIGKILL')
    await eventually(() => expect(isAlive(workerPid())).toBe(false))

    const second = await serve('1')
    await eventually(async () => expect((await second.client.queries.show('q')).parts).toMatchObject([{ broker: 'a' }]))
    await round(second.client, 6)
    await second.client.close()
    expect((await second.broker.stop()).status).toBe(0)
    expect(isAlive(workerPid())).toBe(false)
  },
)

test('a worker is drained with its broker, and a surplus one with no results is removed', async () => {
  const options = { name: 'a', dataDir: newFolder(), listen: '127.0.0.1:0', http: false }
  const first = await startBroker({ ...options, cores: 2 })
  const client = await connect(first.address)
  await client.queries.drain('a')
  const [{ brokers }] = await client.queries.apply(SQL.replace('twice', 'abs'), { dryRun: true })
  expect(brokers).toEqual(['a'])
  await client.close()
  await first.stop()
  const second = await startBroker(options)
  await eventually(() => expect(existsSync(join(options.dataDir, 'workers/2'))).toBe(false)).finally(second.stop)
})

test('a leaf cannot have workers', async () => {
  const { stderr } = await covercast(['serve', '--memory', '--hub', '127.0.0.1:1', '--cores', 'all'])
  expect(stderr).toContain('a leaf has no peers')
})

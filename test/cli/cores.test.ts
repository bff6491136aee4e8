import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { connect, startBroker } from '../../dist/src/index.js'
import { restore } from '../../src/cli/commands/restore.js'
import { newNetwork } from '../security/network.js'
import { eventually, start } from './command.js'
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
  'workers join a secured network, are started again, end with their broker, and give their state back after a restore',
  async () => {
    const network = await newNetwork()
    const [folder, invitation, user] = [
      newFolder(),
      await network.invite('broker', 'a'),
      await network.invite('client', 'me'),
    ]
    const functions = join(folder, 'functions.mjs')
    writeFileSync(functions, 'export const twice = (x) => 2 * x')
    const flags = ['--join', invitation, '--functions', functions, '--no-http']
    const serve = async (data, cores) => {
      const broker = await start([
        'serve',
        '--listen',
        '127.0.0.1:0',
        '--data',
        join(folder, data),
        '--cores',
        cores,
        ...flags,
      ]).says(/listening on \S+\n/)
      return { broker, client: await connect(broker.stderr.match(/listening on (\S+)/)[1], { invitation: user }) }
    }
    const workerPid = (data) =>
      Number(readFileSync(join(folder, data, 'workers/2/holder.txt'), 'utf8').match(/process (\d+)/)[1])
    const round = async (client, total) => {
      const results = await client.subscribe('q', `total = ${total}`, { since: 'start' })
      await Promise.all(KEYS.map((k) => client.publish('t', { k, v: 1 })))
      const keys = []
      for await (const { data } of results) if (keys.push(data.k) === KEYS.length) break
      expect(keys.sort()).toEqual(KEYS)
    }

    const first = await serve('data', '2')
    expect((await first.client.queries.apply(SQL))[0].brokers.sort()).toEqual(['a', 'a/2'])
    await round(first.client, 2)
    process.kill(workerPid('data'), 'SIGKILL')
    await round(first.client, 4)
    await first.client.backup(join(folder, 'copy'))
    await first.client.close()
    await first.broker.stop('SIGKILL')
    await eventually(() => expect(isAlive(workerPid('data'))).toBe(false))

    const refused = restore(join(folder, 'copy'), { store: 'postgres://127.0.0.1:1/none' })
    await expect(refused).rejects.toThrow("has workers' state and results")
    mkdirSync(join(folder, 'copy/workers/3'))
    const second = await serve('copy', '1')
    await eventually(async () => expect((await second.client.queries.show('q')).parts).toMatchObject([{ broker: 'a' }]))
    await round(second.client, 6)
    // Of the two surplus workers, only the one with no results is removed.
    await eventually(() => expect(existsSync(join(folder, 'copy/workers/3'))).toBe(false))
    await round(second.client, 8)
    expect(isAlive(workerPid('copy'))).toBe(true)
    await second.client.close()
    expect((await second.broker.stop()).status).toBe(0)
    expect(isAlive(workerPid('copy'))).toBe(false)
  },
)

test('a leaf cannot have workers', async () => {
  await expect(startBroker({ memory: true, hub: '127.0.0.1:1', cores: 'all' })).rejects.toThrow('a leaf has no peers')
})

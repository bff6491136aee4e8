import { readFile, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { afterAll, beforeAll, expect, test, vi } from 'vitest'
import { connectToPrimary, disconnect, isConnectionLoss } from '../../src/storage/postgres/connect.js'
import { Cluster } from './cluster.js'

const options = { application: 'test' }
let primary: Cluster
let replica: Cluster
beforeAll(async () => {
  primary = await Cluster.create()
  replica = await primary.replica()
})
afterAll(() => Promise.all([primary.remove(), replica.remove()]))

async function portReached(url: string) {
  const { client } = await connectToPrimary(url, options)
  disconnect(client)
  return client.port
}

test('the password comes from the URL, PGPASSWORD or the password file, and is in no error', async () => {
  await primary.query("CREATE USER ann PASSWORD 's3cret'")
  const rules = join(primary.folder, 'pg_hba.conf')
  await writeFile(rules, `host all ann 127.0.0.1/32 scram-sha-256\n${await readFile(rules)}`)
  await primary.query('SELECT pg_reload_conf()')
  const as = (account: string) => portReached(`postgres://${account}@127.0.0.1:${primary.port}/postgres`)
  const file = join(primary.folder, 'passwords')
  vi.stubEnv('PGPASSFILE', file)
  await expect(as('ann')).rejects.toMatchObject({ code: 'database_refused', message: /PGPASSWORD/ })
  await expect(as('ann:wrong')).rejects.toThrow(/ann:\*\*\*@.*authentication failed/)
  expect(await as('ann:s3cret')).toBe(primary.port)
  await writeFile(file, '*:*:*:ann:s3cret\n', { mode: 0o600 })
  expect(await as('ann')).toBe(primary.port)
  vi.stubEnv('PGPASSWORD', 's3cret')
  expect(await as('ann')).toBe(primary.port)
})

test('TLS is used where the server has it, and sslmode means what it does to libpq', async () => {
  const isEncrypted = async (query: string) => {
    const { client } = await connectToPrimary(primary.url() + query, options)
    const { rows } = await client.query('SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()')
    disconnect(client)
    return rows[0].ssl
  }
  expect([await isEncrypted(''), await isEncrypted('?sslmode=prefer')]).toEqual([false, false])
  await expect(isEncrypted('?sslmode=require')).rejects.toThrow('does not support SSL')
  const certificate = await primary.secure()
  await primary.stop()
  await primary.start()
  for (const query of ['', '?sslmode=require', `?sslmode=verify-full&sslrootcert=${certificate}`])
    expect(await isEncrypted(query)).toBe(true)
  expect(await isEncrypted('?sslmode=disable')).toBe(false)
  for (const query of ['?sslmode=verify-full', '?sslrootcert=system', '?sslmode=require&sslrootcert=system'])
    await expect(isEncrypted(query)).rejects.toThrow('self-signed certificate')
  vi.stubEnv('PGSSLMODE', 'verify-full')
  await expect(isEncrypted('')).rejects.toThrow('self-signed certificate')
})

test('a frozen server is noticed', async () => {
  const { client } = await connectToPrimary(primary.url(), { ...options, silenceMs: 200 })
  primary.freeze()
  await expect(client.query('SELECT 1')).rejects.toSatisfy(isConnectionLoss)
  primary.thaw()
})

test('of several hosts, the one that takes writes is found', async () => {
  const url = replica.url('postgres', primary)
  expect(await portReached(url)).toBe(primary.port)
  await primary.kill()
  await expect(portReached(url)).rejects.toThrow(/is read-only; connect ECONNREFUSED/)
  await replica.promote()
  expect(await portReached(url)).toBe(replica.port)
})

import { readFileSync, statSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { covercast, start } from './command.js'
import { newFolder, saved } from './scratch.js'

/** A user with keys of their own. */
function newUser(more = {}) {
  const env = { COVERCAST_HOME: newFolder(), ...more }
  const user = (...args) => covercast(args, '', env)
  user.serve = async (...args) => {
    const broker = await start(['serve', '--memory', '--listen', '127.0.0.1:0', ...args], env).says(
      /listening on \S+\n/,
    )
    return Object.assign(broker, { address: broker.stderr.match(/listening on (\S+)/)[1] })
  }
  return Object.assign(user, { env })
}

const failure = (text) => ({ status: 1, stderr: expect.stringMatching(new RegExp(`^.*${text}.*\n$`)) })
const success = { status: 0 }

test('grants are made, listed, joined, renewed and revoked', async () => {
  const [owner, alice] = [newUser(), newUser()]
  const folder = newFolder()
  const [a, file] = [join(folder, 'a'), join(folder, 'alice')]
  expect(await owner('network', 'init', 'plant')).toMatchObject(success)
  expect(await owner('invite', 'broker', 'a', '-o', a)).toMatchObject(success)
  const rights = ['--publish', "readings where site = 'north'", '--max-rate', '10']
  expect(await owner('invite', 'client', 'alice', '-o', file, ...rights)).toMatchObject(success)
  expect(statSync(file).mode & 0o777).toBe(0o600)
  const { address } = await owner.serve('--join', a)

  // As a Windows editor would save it.
  writeFileSync(file, `\ufeff${readFileSync(file, 'utf8').replaceAll('\n', '\r\n')}`)
  expect(await alice('join', file, '--broker', address)).toMatchObject(success)
  expect((await alice('context', 'ls', '--json')).rows).toEqual([
    { name: 'plant/alice', current: true, kind: 'client', addresses: [address] },
  ])
  expect(await alice('pub', 'readings', '{"site":"north"}')).toMatchObject(success)

  expect(await owner('renew', 'a', '--for', '730d', '--broker', address)).toMatchObject(success)
  expect(await owner('revoke', 'alice', '--broker', address)).toMatchObject(success)
  expect(await alice('status')).toMatchObject(failure('revoked'))
  const { rows } = await owner('grants', '--json')
  expect(rows).toMatchObject([
    { name: 'admin' },
    { name: 'a', state: 'valid' },
    { state: 'revoked', rights: { publish: [{ filter: "site = 'north'" }] }, quota: { eventsPerSecond: 10 } },
  ])
  expect(rows[1].expiresAt - Date.now()).toBeGreaterThan(729 * 86_400_000)
})

test('a broker in no network and its clients load no code for grants, though the user has a context', async () => {
  const user = newUser()
  await user('network', 'init')
  const hook = `export const resolve = (name, context, next) => { if (name === 'jose') throw new Error('jose was loaded'); return next(name, context) }`
  const preload = saved(
    'preload.mjs',
    `(await import('node:module')).register(${JSON.stringify(`data:text/javascript,${hook}`)})`,
  )
  const watched = newUser({ ...user.env, NODE_OPTIONS: `--import=${preload}` })
  const { address } = await watched.serve()
  expect(await watched('pub', 't', '1', '--broker', address)).toMatchObject(success)
  expect(await watched('grants')).toMatchObject(failure('jose was loaded'))
})

import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { vi } from 'vitest'
import { assembleBroker } from '../../src/app/assembly.js'
import { AuthorityFolder } from '../../src/app/network/authority-folder.js'
import { checkedSettings } from '../../src/app/settings/settings.js'
import { connect } from '../../src/index.js'
import { newFolder } from '../cli/scratch.js'
import { later } from '../runner/cleanups.js'

export const HOUR = 3_600_000
export const eventually = (check) => vi.waitFor(check, { timeout: 20_000, interval: 10 })

/** What follows happens on another machine, with its own keys. */
export function onMachine(home = newFolder()) {
  vi.stubEnv('COVERCAST_HOME', home)
  return home
}

export function skipTime(ms) {
  const offset = Date.now() + ms - performance.now()
  vi.spyOn(Date, 'now').mockImplementation(() => Math.round(offset + performance.now()))
}

export async function serve(options = {}) {
  const node = await assembleBroker(checkedSettings({ memory: !options.dataDir, listen: '127.0.0.1:0', ...options }))
  later(() => node.stop())
  await node.joined
  return node
}

export async function closedLater(connecting) {
  const client = await connecting
  later(() => client.close())
  return client
}

export const dial = (broker, options = {}) => closedLater(connect(broker.address, options))

/** An authority on a machine of its own. Invitations last an hour, and grants a day. */
export async function newNetwork() {
  const home = onMachine()
  await AuthorityFolder.create('main', [])
  const authority = await AuthorityFolder.open()
  onMachine()
  const atHome = async (work) => {
    const before = process.env.COVERCAST_HOME
    onMachine(home)
    return work().finally(() => onMachine(before))
  }
  const issue = async (terms, token) => {
    const deliver = vi.fn()
    const all = { rights: { admin: true }, quota: {}, expiresAt: Date.now() + 24 * HOUR, ...terms }
    await atHome(() => authority.invite(all, { token, joinBy: Date.now() + HOUR }, deliver))
    return deliver.mock.calls[0][0]
  }
  return {
    home,
    token: (name, terms = {}) => issue({ kind: 'device', name, ...terms }, true),
    async invite(kind, name, terms = {}) {
      const path = join(newFolder(), 'invitation')
      writeFileSync(path, await issue({ kind, name, ...terms }, false))
      return path
    },
    async revoke(name, broker) {
      await atHome(() => authority.revoke(authority.find(name)))
      await authority.announce([broker.address])
    },
    async renew(name, lifeMs, broker) {
      await atHome(() => authority.renew(authority.find(name), Date.now() + lifeMs))
      await authority.announce([broker.address])
    },
  }
}

import { writeFileSync } from 'node:fs'
import { AuthorityFolder } from '../../src/app/network/authority-folder.js'

let turn = Promise.resolve()

/** The user's folder is named by a variable of this process, so users take turns. */
function asUser(home, work) {
  const done = turn.then(() => {
    const { COVERCAST_HOME } = process.env
    process.env.COVERCAST_HOME = home
    return work().finally(() => Object.assign(process.env, { COVERCAST_HOME }))
  })
  turn = done.catch(() => {})
  return done
}

// These set a scene as `network init` and `invite` would, without the cost of a process.

export const makeNetwork = (home) => asUser(home, () => AuthorityFolder.create('main', []))

export function makeInvitation(home, kind, name, path) {
  const expiresAt = Date.now() + 30 * 86_400_000
  const terms = { kind, name, rights: { admin: true }, quota: {}, expiresAt }
  const deliver = async (secret) => writeFileSync(path, secret)
  return asUser(home, async () => (await AuthorityFolder.open()).invite(terms, { joinBy: expiresAt }, deliver))
}

import { execFileSync } from 'node:child_process'
import { cpSync, existsSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { gzipSync } from 'node:zlib'
import { expect } from 'vitest'
import { eventually } from '../cli/command.js'
import { newFolder } from '../cli/scratch.js'
import { makeInvitation, makeNetwork } from './authority.js'
import { root } from './pages.js'

/** The last two are made to say when they are ready, and to end. */
const FUNCTIONS = `covercast() { "$NODE" "$MAIN" "$@"; }
mosquitto_sub() { stdbuf -oL "$(type -P mosquitto_sub)" -d "$@"; }
tail() { cat "$2"; }`

/** Commands that are left running, as in a terminal of their own, and what each prints once it is ready. */
const LASTING = [
  [/covercast serve/, /is listening on/],
  [/covercast (sub (?!.*--count)|reply|table watch)|curl -N/, /subscribed/],
  [/covercast demo .*--watch/, /The console is at/],
  [/^mosquitto_sub/, /Subscribed/],
]
const NEEDS_BROKER = /covercast (?!serve|run|explain|config|network|invite|join|keys|demo|grants|context)|^curl|^mosq/
const CERTIFICATE = 'req -x509 -newkey ed25519 -nodes -subj /CN=hub -out cert.pem -keyout key.pem'

/**
 * A reader at a host, with the sample files in a folder. It does first what an example takes for granted: it starts a
 * broker, makes a network, and fetches the invitations, certificates and gzipped files that are named.
 */
export class Terminal {
  folder = newFolder()
  home = newFolder()
  commands = []
  env = {}

  /** `issuer` is the terminal at which invitations are made, if it is another. */
  constructor(host, issuer = undefined) {
    this.host = host
    this.issuer = issuer
    cpSync(join(root, 'test/docs/files'), this.folder, { recursive: true })
  }

  get output() {
    return this.commands.map(({ output }) => output).join('')
  }

  save(name, text) {
    writeFileSync(join(this.folder, name), localised(text))
  }

  /** Resolves once the line has succeeded, or if it is a lasting one, once it is ready. */
  async run(line, ready = LASTING.find(([pattern]) => pattern.test(line))?.[1]) {
    const command = await this.begin(line)
    if (!ready) await command.ended
    else await eventually(() => expect(command.status ?? command.output, line).not.toSatisfy(isUnready(ready)))
    expect(command.status ?? 0, `${line}\n${command.output}`).toBe(0)
    if (ready) expect(command.output, line).toMatch(ready)
    return command
  }

  async begin(line) {
    await this.provide(line)
    if (NEEDS_BROKER.test(line)) await this.broker()
    const port = line.includes('covercast serve') && this.portOf(line)
    // A new broker takes the place of the one at its port.
    await (await this.host.brokers.get(port))?.stop('SIGTERM')
    const env = { ...process.env, ...this.env, COVERCAST_HOME: this.home, no_proxy: '*' }
    const command = this.host.start(['bash', '-o', 'pipefail', '-c', `${FUNCTIONS}\n${localised(line)}`], {
      cwd: this.folder,
      env: { ...env, NODE: process.execPath, MAIN: join(root, 'dist/src/cli/main.js') },
    })
    if (port) this.host.brokers.set(port, command)
    this.commands.push(command)
    return command
  }

  /** Starts one, unless the host has one or this reader has joined one elsewhere. */
  async broker() {
    if (this.issuer) return
    const { host } = this
    const start = async () => {
      if (this.has('networks')) await this.run('covercast serve --join spare.invitation')
      else await new Terminal(host).run('covercast serve')
    }
    if (!host.brokers.has('7420') || (this.has('networks') && !this.has('registries'))) host.starting ??= start()
    await host.starting
    host.starting = undefined
  }

  /** Makes the files that the text names. */
  async provide(text) {
    const lacks = (name) => !existsSync(join(this.folder, name))
    if (text.includes('covercast invite') && !this.has('networks')) await makeNetwork(this.home)
    if (text.includes('cert.pem') && lacks('cert.pem')) {
      execFileSync('openssl', CERTIFICATE.split(' '), { cwd: this.folder, stdio: 'ignore' })
    }
    for (const [packed, plain] of text.matchAll(/([\w.]+)\.gz/g)) {
      writeFileSync(join(this.folder, packed), gzipSync(readFileSync(join(this.folder, plain))))
    }
    const [file, name] = text.match(/(\w+)\.invitation/) ?? []
    if (!file || !lacks(file)) return
    if (this.issuer) cpSync(join(this.issuer.folder, file), join(this.folder, file))
    else await this.invite(text.includes('--hub') ? 'leaf' : 'broker', name)
  }

  async invite(kind, name) {
    if (!this.has('networks')) await makeNetwork(this.home)
    await makeInvitation(this.home, kind, name, join(this.folder, `${name}.invitation`))
  }

  has(folder) {
    return existsSync(join(this.home, folder))
  }

  portOf(line) {
    const file = line.match(/--config (\S+)/)?.[1]
    const settings = file ? readFileSync(join(this.folder, file), 'utf8') : line
    return settings.match(/listen:? \S+:(\d+)/)?.[1] ?? '7420'
  }

  /** Stops what is still running. */
  close() {
    return Promise.all(this.commands.map((command) => command.stop()))
  }
}

const isUnready = (ready) => (state) => typeof state === 'string' && !ready.test(state)

/** The system's folders stand under the reader's own, and every database is on this host. */
const localised = (text) =>
  text.replace(/(?<=[\s=])\/(?=(?:backups|var|etc)\/)/g, './').replace(/(?<=postgres:\/\/\w+@)[^/]+/g, '127.0.0.1')

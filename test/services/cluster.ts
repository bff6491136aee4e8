import { type ChildProcess, execFile, execFileSync, spawn } from 'node:child_process'
import { once } from 'node:events'
import { existsSync, readdirSync } from 'node:fs'
import { appendFile, rm } from 'node:fs/promises'
import { type AddressInfo, createServer } from 'node:net'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { promisify } from 'node:util'
import pg from 'pg'
import { until } from '../faults/load.js'

const DEBIAN_FOLDER = '/usr/lib/postgresql'

function findPrograms(): string {
  if (!existsSync(DEBIAN_FOLDER)) return execFileSync('pg_config', ['--bindir'], { encoding: 'utf8' }).trim()
  return join(DEBIAN_FOLDER, String(Math.max(...readdirSync(DEBIAN_FOLDER).map(Number))), 'bin')
}

const programs = findPrograms()
const idOf = (flag: string): number => Number(execFileSync('id', [flag, 'postgres']))
/** PostgreSQL refuses to run as root. */
const account = { cwd: tmpdir(), ...(process.getuid?.() === 0 && { uid: idOf('-u'), gid: idOf('-g') }) }
const run = async (program: string, ...args: string[]): Promise<string> =>
  (await promisify(execFile)(program, args, account)).stdout.trim()

async function freePort(): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1')
  await once(server, 'listening')
  const { port } = server.address() as AddressInfo
  await once(server.close(), 'close')
  return port
}

/** A throw-away PostgreSQL server on loopback, whose superuser `postgres` needs no password. */
export class Cluster {
  readonly folder: string
  readonly port: number
  private server: ChildProcess | undefined
  private databases = 0

  private constructor(folder: string, port: number) {
    this.folder = folder
    this.port = port
  }

  /** Makes one and starts it. `settings` are lines of postgresql.conf. */
  static async create(...settings: string[]): Promise<Cluster> {
    const cluster = await Cluster.reserve()
    await run(
      join(programs, 'initdb'),
      '-D',
      cluster.folder,
      '-U',
      'postgres',
      '-A',
      'trust',
      '-E',
      'UTF8',
      '--no-sync',
    )
    const basics = ["listen_addresses = '127.0.0.1'", "unix_socket_directories = ''", 'wal_level = logical']
    await appendFile(join(cluster.folder, 'postgresql.conf'), `${[...basics, ...settings].join('\n')}\n`)
    await cluster.start()
    return cluster
  }

  private static async reserve(): Promise<Cluster> {
    return new Cluster(await run('mktemp', '-d', join(tmpdir(), 'covercast-postgres-XXXXXX')), await freePort())
  }

  /** A URL that names this server and then `others`. */
  url(database = 'postgres', ...others: Cluster[]): string {
    return `postgres://postgres@${[this, ...others].map(({ port }) => `127.0.0.1:${port}`).join(',')}/${database}`
  }

  /** Makes an empty database, and returns its name. */
  async createDatabase(): Promise<string> {
    const name = `test${++this.databases}`
    await this.query(`CREATE DATABASE ${name}`)
    return name
  }

  /** Runs SQL on a connection of its own, and returns the last statement's rows. */
  async query(sql: string, database = 'postgres'): Promise<pg.QueryResultRow[]> {
    const client = new pg.Client(this.url(database)).on('error', () => {})
    await client.connect()
    try {
      return [await client.query(sql)].flat().at(-1)!.rows
    } finally {
      await client.end()
    }
  }

  async set(setting: string, value: string): Promise<void> {
    await this.query(`ALTER SYSTEM SET ${setting} = '${value}'`)
    await this.query('SELECT pg_reload_conf()')
  }

  /** Offers TLS from its next start. Resolves with the file of its certificate, which is for 127.0.0.1. */
  async secure(): Promise<string> {
    const [certificate, key] = [join(this.folder, 'server.crt'), join(this.folder, 'server.key')]
    const request = 'req -x509 -newkey ed25519 -nodes -subj /CN=db -addext subjectAltName=IP:127.0.0.1'
    await run('openssl', ...request.split(' '), '-out', certificate, '-keyout', key)
    await appendFile(join(this.folder, 'postgresql.conf'), 'ssl = on\n')
    return certificate
  }

  /** Starts it again, on the same port, after `stop` or `kill`. */
  async start(): Promise<void> {
    const args = ['-D', this.folder, '-p', String(this.port)]
    const server = spawn(join(programs, 'postgres'), args, { ...account, stdio: ['ignore', 'ignore', 'pipe'] })
    this.server = server
    let printed = ''
    server.stderr.on('data', (text) => {
      printed = (printed + text).slice(-4000)
    })
    await until(() => {
      if (server.exitCode !== null) throw new Error(`PostgreSQL did not start: ${printed}`)
      return /ready to accept/.test(printed)
    }, 'PostgreSQL to start')
  }

  /** A running copy that follows this server. If `synchronous`, commits here wait for it. */
  async replica({ synchronous = true } = {}): Promise<Cluster> {
    const replica = await Cluster.reserve()
    await run(join(programs, 'pg_basebackup'), '-d', this.url(), '-D', replica.folder, '-R', '-c', 'fast', '--no-sync')
    await replica.start()
    if (synchronous) await this.set('synchronous_standby_names', '*')
    const following = `SELECT FROM pg_stat_replication WHERE state = 'streaming' AND (sync_state = 'sync') = ${synchronous}`
    await until(async () => (await this.query(following)).length, 'the replica to follow')
    return replica
  }

  async promote(): Promise<void> {
    await this.query('SELECT pg_promote()')
  }

  /** A fast shutdown, which ends the sessions and writes a checkpoint. */
  stop(): Promise<void> {
    return this.end(() => this.server!.kill('SIGINT'))
  }

  /** As a power cut would. */
  kill(): Promise<void> {
    return this.end(() => this.signal('SIGKILL'))
  }

  freeze(): void {
    this.signal('SIGSTOP')
  }

  thaw(): void {
    this.signal('SIGCONT')
  }

  /** Ends it and deletes its files. */
  async remove(): Promise<void> {
    // Unlike a kill, an immediate shutdown gives back the server's shared memory.
    await this.end(() => {
      this.thaw()
      this.server!.kill('SIGQUIT')
    })
    await rm(this.folder, { recursive: true, force: true, maxRetries: 3 })
  }

  private async end(how: () => void): Promise<void> {
    if (!this.server) return
    const closed = once(this.server, 'close')
    how()
    this.server = undefined
    await closed
  }

  /** Each of the server's processes leads a group of its own, so they are found by their parent, which is stopped first. */
  private signal(signal: NodeJS.Signals): void {
    const parent = this.server!.pid!
    process.kill(parent, 'SIGSTOP')
    const children = execFileSync('pgrep', ['-P', String(parent)], { encoding: 'utf8' })
    for (const pid of [...children.trim().split('\n').map(Number), parent]) process.kill(pid, signal)
  }
}

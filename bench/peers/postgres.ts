import { join } from 'node:path'
import { tsImport } from 'tsx/esm/api'
import { reportSkipped } from '../harness/report.js'

/** The throw-away server of the service tests. */
export interface Cluster {
  url(): string
  /** The path of one of PostgreSQL's own programs. */
  program(name: string): string
  query(sql: string): Promise<Record<string, unknown>[]>
  remove(): Promise<void>
}

/** A server with its default durability, on loopback. Always remove it. */
export async function startPostgres(): Promise<Cluster | undefined> {
  const fixture = await tsImport('../../../test/services/cluster.ts', import.meta.url).catch(() => {})
  if (!fixture) return reportSkipped('PostgreSQL', 'apt-get install postgresql')
  const cluster = await fixture.Cluster.create()
  const [{ setting }] = await cluster.query("SELECT setting FROM pg_config WHERE name = 'BINDIR'")
  return Object.assign(cluster, { program: (name: string) => join(setting, name) })
}

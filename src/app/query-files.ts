import type { BrokerNode } from '../broker-node/broker-node.js'
import { querySource } from '../cep/plan/statement.js'
import { parseStatements } from '../cep/sql/statements.js'
import { CovercastError, messageOf } from '../protocol/errors.js'

const RETRY_MS = 5000

export interface QueryFile {
  readonly path: string
  readonly sql: string
}

export function faultIn(path: string, cause: unknown): CovercastError {
  return new CovercastError('bad_config', `${path}: ${messageOf(cause)}`, { cause })
}

/** Throws at a file that cannot be read or parsed. */
export async function readQueryFiles(paths: readonly string[]): Promise<QueryFile[]> {
  const files: QueryFile[] = []
  for (const path of paths) {
    const sql = await (await import('./text-file.js')).readTextFile(path)
    try {
      parseStatements(querySource(sql))
    } catch (error) {
      throw faultIn(path, error)
    }
    files.push({ path, sql })
  }
  return files
}

/** Applies the files that a broker's settings name, in order, with the broker's own rights. */
export class QueryFiles {
  private latest: readonly QueryFile[] = []
  private cancelRetry: (() => void) | undefined

  constructor(private readonly node: BrokerNode) {}

  /** Where a query's broker is out of reach it tries again later, so that brokers can start in any order. */
  async apply(files: readonly QueryFile[]): Promise<void> {
    this.stop()
    this.latest = files
    for (const [at, file] of files.entries()) {
      try {
        await this.applyOne(file)
      } catch (error) {
        if (!(error instanceof CovercastError && error.code === 'unreachable')) throw faultIn(file.path, error)
        if (this.latest !== files) return
        const { clock, system } = this.node
        system.warn(`${file.path} is not applied yet: ${error.message}`)
        const retry = () => this.apply(files.slice(at)).catch((error) => system.warn(messageOf(error)))
        this.cancelRetry = clock.after(RETRY_MS, () => void retry())
        return
      }
    }
  }

  stop(): void {
    this.latest = []
    this.cancelRetry?.()
  }

  private async applyOne({ path, sql }: QueryFile): Promise<void> {
    const client = await this.node.connectAsSelf()
    for (const { kind, name, action, resets } of await client.queries.apply(sql).finally(() => client.close())) {
      if (action !== 'unchanged')
        this.node.system.info(`${path}: the ${kind} "${name}" is ${action}${resets ? `: ${resets}` : ''}.`)
    }
  }
}

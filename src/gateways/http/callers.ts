import type { BrokerNode } from '../../broker-node/broker-node.js'
import type { Client } from '../../client/client.js'

const IDLE_MS = 10_000

interface Caller {
  client: Promise<Client>
  requests: number
  idleTimer?: NodeJS.Timeout
}

/** One client for each token in use, so that a grant is verified once, and concurrent publishes share a batch. */
export class Callers {
  private readonly node: BrokerNode
  private readonly byToken = new Map<string | undefined, Caller>()

  constructor(node: BrokerNode) {
    this.node = node
  }

  /** The client is kept at least until `release` is called. */
  borrow(authorization: string | undefined): { client: Promise<Client>; release(): void } {
    const token = this.node.gatekeeper && /^Bearer +(\S+)$/i.exec(authorization ?? '')?.[1]
    const caller = this.byToken.get(token) ?? this.connect(token)
    caller.requests++
    const release = (): void => {
      if (--caller.requests > 0 || this.byToken.get(token) !== caller) return
      caller.idleTimer ??= setTimeout(() => caller.requests === 0 && this.drop(token, caller), IDLE_MS).unref()
      caller.idleTimer.refresh()
    }
    return { client: caller.client, release }
  }

  /** Their publishes settle first, and their streams end. */
  async close(): Promise<void> {
    await Promise.all([...this.byToken].map(([token, caller]) => this.drop(token, caller)))
  }

  private connect(token: string | undefined): Caller {
    const caller = { client: this.node.connectLocal({ token }), requests: 0 }
    const drop = () => this.drop(token, caller)
    this.byToken.set(token, caller)
    // Not at once: its streams are first to tell their readers why they end.
    void caller.client.then((client) => client.ended).then(() => setImmediate(drop), drop)
    return caller
  }

  private async drop(token: string | undefined, caller: Caller): Promise<void> {
    if (this.byToken.get(token) === caller) this.byToken.delete(token)
    clearTimeout(caller.idleTimer)
    await caller.client.then(
      (client) => client.close(),
      () => {},
    )
  }
}

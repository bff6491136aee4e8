import type { BrokerNode } from '../broker-node/broker-node.js'
import { checkedTypes, type SystemKind } from '../protocol/names.js'
import type { Askers } from '../protocol/principal.js'

interface JobSpec {
  name: string
  owners: Askers
  /** What it reads, if it reads events. */
  types?: readonly string[]
}

/** What webhooks, captures and sinks share: work done for an administrator, whose news are `$sys.` events. */
export class Job {
  /** Why it is failing, unless it has worked since. */
  error: string | undefined

  constructor(
    private readonly node: BrokerNode,
    private readonly kind: SystemKind,
    private readonly spec: JobSpec,
  ) {}

  /** It has the broker's rights, and so would go on serving an administrator whose grant has ended. */
  checkOwners(): void {
    for (const owner of this.spec.owners) {
      const refusal = this.node.gatekeeper?.refusalOf(owner)
      if (refusal) throw refusal
    }
  }

  failing(reason: string): void {
    if (this.error === undefined) this.report('failing', `is failing: ${reason}`)
    this.error = reason
  }

  working(): void {
    if (this.error !== undefined) this.report('working', 'is working again.')
    this.error = undefined
  }

  report(state: string, what: string): void {
    const { name, types } = this.spec
    const { system } = this.node
    const message = `The ${this.kind} "${name}" ${what}`
    // Its own news would give it more to fail on, without end.
    if (types && checkedTypes(types).includes(`$sys.${this.kind}`)) system.warn(message)
    // A flood of other news must not hide a gap.
    else system[state === 'gap' ? 'publish' : 'limited'](this.kind, { name, state }, message)
  }
}

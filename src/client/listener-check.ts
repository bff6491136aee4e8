import * as z from 'zod'
import { Block } from '../protocol/block.js'
import { errorOf, type Outcome } from '../protocol/circuits.js'
import { giveWay } from '../protocol/clock.js'
import { checked } from '../protocol/frame.js'
import { REQUESTS_PER_CHECK } from '../protocol/session-messages.js'
import type { BrokerConnection } from './broker-connection.js'
import { refusal } from './publisher.js'

const CHECK_BYTES = 120_000
const verdictsSchema = z.array(z.union([z.boolean(), z.string()]))

interface Check {
  readonly types: string[]
  readonly records: string[]
  sizeBytes: number
  readonly verdicts: Promise<(boolean | string)[]>
}

/** Asks the broker whether anyone would get a request. Requests that are made together share one question. */
export class ListenerCheck {
  private gathering: Check | undefined

  constructor(private readonly connection: BrokerConnection) {}

  /** Doubt answers yes. */
  async isListenedTo(type: string, record: string): Promise<boolean> {
    this.gathering ??= this.begin()
    const check = this.gathering
    const at = check.types.push(type) - 1
    check.records.push(record)
    check.sizeBytes += record.length
    if (check.types.length === REQUESTS_PER_CHECK || check.sizeBytes >= CHECK_BYTES) this.gathering = undefined
    const verdict = (await check.verdicts)[at]
    if (typeof verdict === 'string') throw refusal(verdict)
    return verdict !== false
  }

  private begin(): Check {
    // Replies that came together wake their callers over several microtasks, and this waits for them all.
    const gathered = giveWay(this.connection.clock)
    const check: Check = { types: [], records: [], sizeBytes: 0, verdicts: gathered.then(() => this.ask(check)) }
    return check
  }

  private async ask(check: Check): Promise<(boolean | string)[]> {
    if (this.gathering === check) this.gathering = undefined
    const block = Block.of(check.types, check.records)
    const { value, failure } = await new Promise<Outcome>((close) => {
      this.connection.open({ service: 'listening' }, { data() {}, close }).data(undefined, block)
    })
    if (failure && failure.code !== 'unreachable') throw errorOf(failure)
    return failure ? [] : checked(value, verdictsSchema)
  }
}

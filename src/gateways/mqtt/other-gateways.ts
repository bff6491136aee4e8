import { createHmac, timingSafeEqual } from 'node:crypto'
import * as z from 'zod'
import type { BrokerNode } from '../../broker-node/broker-node.js'
import { answering, call } from '../../protocol/circuits.js'
import { within } from '../../protocol/clock.js'
import type { Entries, Session } from './session.js'

const CLAIM = 'MQTT gateway'
const FETCH_WAIT_MS = 5000
/** A connection waits no longer for the other brokers to end an earlier one. They still do when they hear. */
const EVICT_WAIT_MS = 1000

const demandSchema = z.object({ key: z.string(), id: z.string(), atMs: z.number(), proof: z.string() })
type Demand = z.infer<typeof demandSchema>
const handoverSchema = z.object({ text: z.string(), leftAtMs: z.number(), proof: z.string() }).optional()

export interface OwnSessions {
  find(key: string): Session | undefined
  vacate(session: Session): Promise<void>
  discard(session: Session, moved: boolean): Promise<void>
  shares(group: string): boolean
}

/**
 * Makes a client id one thing across the brokers that serve MQTT: a new connection ends the old one, and its session moves.
 * Leaves hear these requests too, so each carries proof of a secret that only the holder of the device's token can know.
 */
export class OtherGateways {
  private readonly node: BrokerNode
  private readonly own: OwnSessions

  constructor(node: BrokerNode, own: OwnSessions) {
    this.node = node
    this.own = own
    const { services, claims } = node.router
    services.offer(
      'mqtt.take',
      answering(demandSchema, async (demand) => ({ value: await this.handOver(demand) })),
    )
    services.offer(
      'mqtt.evict',
      answering(demandSchema, async (demand) => {
        const session = await this.vacated('mqtt.evict', demand)
        if (session && !session.holder) await own.discard(session, session.head.id === demand.id)
        return {}
      }),
    )
    services.offer(
      'mqtt.shares',
      answering(z.string(), (group) => ({ value: own.shares(group) })),
    )
    claims.share(CLAIM)
  }

  /** A copy of the lasting session that another broker keeps under the client id. That keeps its own until `evict`. */
  async fetch(session: Session): Promise<Entries | undefined> {
    const { secret } = session.head
    const demand = this.demandFor(session, 'mqtt.take')
    const [latest] = (await this.askAll('mqtt.take', demand, handoverSchema, FETCH_WAIT_MS))
      .flatMap((answer) => (answer && isProof(answer.proof, secret, answer.text) ? answer : []))
      .sort((a, b) => b.leftAtMs - a.leftAtMs)
    return latest && JSON.parse(latest.text)
  }

  /** Ends every other connection and session under the client id. */
  async evict(session: Session): Promise<void> {
    await this.askAll('mqtt.evict', this.demandFor(session, 'mqtt.evict'), z.unknown(), EVICT_WAIT_MS)
  }

  /** Whether a session at another broker is in the group. Doubt answers yes. */
  async mayShare(group: string): Promise<boolean> {
    const answers = await this.askAll('mqtt.shares', () => group, z.boolean(), EVICT_WAIT_MS)
    return answers.some((answer) => answer !== false)
  }

  private demandFor({ key, head: { id, secret }, holder }: Session, service: string): (to: string) => Demand {
    const atMs = holder!.sinceMs
    return (to) => ({ key, id, atMs, proof: proofOf(secret, [service, to, id, atMs]) })
  }

  /** An answer is undefined where it failed or came too late. */
  private async askAll<Value>(
    service: string,
    argsFor: (to: string) => unknown,
    schema: z.ZodType<Value>,
    waitMs: number,
  ): Promise<(Value | undefined)[]> {
    const { router, clock, name: own } = this.node
    const ask = async (to: string): Promise<Value | undefined> =>
      (await call(router.services.open, { service, to, args: argsFor(to) }, schema).catch(() => {}))?.value
    const asking = router.claims
      .survey(CLAIM)
      .then((gateways) => gateways.flatMap(({ name }) => (name === own ? [] : ask(name))))
    const asked = await within(clock, waitMs, asking)
    return asked ? Promise.all(asked.map((answer) => within(clock, waitMs, answer))) : [undefined]
  }

  private async handOver(demand: Demand): Promise<z.infer<typeof handoverSchema>> {
    const session = await this.vacated('mqtt.take', demand)
    if (!session?.isStored || session.holder) return undefined
    const { secret, leftAtMs = 0 } = session.head
    const text = JSON.stringify(await session.read())
    return { text, leftAtMs, proof: proofOf(secret, text) }
  }

  private async vacated(service: string, { key, id, atMs, proof }: Demand): Promise<Session | undefined> {
    const session = this.own.find(key)
    if (!session || !isProof(proof, session.head.secret, [service, this.node.name, id, atMs])) return undefined
    // A demand that was long on its way may be older than the connection here.
    if (session.holder && session.holder.sinceMs > atMs + EVICT_WAIT_MS) return undefined
    await this.own.vacate(session)
    return session
  }
}

function proofOf(secret: string, what: unknown): string {
  return createHmac('sha256', secret).update(JSON.stringify(what)).digest('hex')
}

function isProof(proof: string, secret: string, what: unknown): boolean {
  const [given, right] = [Buffer.from(proof), Buffer.from(proofOf(secret, what))]
  return given.length === right.length && timingSafeEqual(given, right)
}

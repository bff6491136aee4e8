import * as z from 'zod'
import { Block } from './block.js'
import { CovercastError, messageOf } from './errors.js'
import { checked } from './frame.js'
import { type Askers, principalSchema } from './principal.js'
import { Shares } from './shares.js'

export const failureSchema = z.object({ code: z.string(), message: z.string() })
export type Failure = z.infer<typeof failureSchema>

export function failureOf(error: unknown): Failure {
  return { code: error instanceof CovercastError ? error.code : 'internal', message: messageOf(error) }
}

export function errorOf(failure: Failure): CovercastError {
  return new CovercastError(failure.code, failure.message)
}

/** A request for a service at the broker named `to`, or the one that holds `claim`, or else the nearest. */
const requestSchema = z.object({
  service: z.string(),
  args: z.unknown().optional(),
  to: z.string().optional(),
  claim: z.string().optional(),
  hops: z.int().optional(),
  askers: z.array(principalSchema).max(128).readonly().optional(),
})
export type Request = z.infer<typeof requestSchema>

export const circuitMessageSchemas = [
  z.object({ kind: z.literal('open'), id: z.int().positive(), request: requestSchema }),
  z.object({ kind: z.literal('data'), id: z.int(), value: z.unknown().optional() }),
  z.object({ kind: z.literal('close'), id: z.int(), value: z.unknown().optional(), failure: failureSchema.optional() }),
] as const
export type CircuitMessage = z.infer<(typeof circuitMessageSchemas)[number]>

export interface Outcome {
  value?: unknown
  block?: Block
  failure?: Failure
}

/**
 * One end of a circuit: a conversation with a service, passed on hop by hop, in order, until an end closes it or a link
 * breaks. Values are plain JSON. A service must bound what it sends unasked.
 */
export interface Party {
  data(value: unknown, block?: Block): void
  close(outcome: Outcome): void
}

/** Given the calling end, returns the serving end. What it throws closes the circuit. */
export type Service = (args: unknown, caller: Party, askers: Askers) => Party
export type Open = (request: Request, caller: Party) => Party

export const deafParty: Party = { data() {}, close() {} }

export interface Answer<Value> {
  value: Value
  block: Block
}

/** Asks once, and checks the answer against `schema`. */
export async function call<Value>(open: Open, request: Request, schema: z.ZodType<Value>): Promise<Answer<Value>> {
  const outcome = await new Promise<Outcome>((close) => open(request, { data() {}, close }))
  if (outcome.failure) throw errorOf(outcome.failure)
  return { value: checked(outcome.value, schema), block: outcome.block ?? Block.empty }
}

/** A service that answers once. */
export function answering<Args>(
  schema: z.ZodType<Args>,
  answer: (args: Args, askers: Askers) => Outcome | Promise<Outcome>,
): Service {
  return (args, caller, askers) => {
    Promise.resolve(answer(checked(args, schema), askers)).then(
      (outcome) => caller.close(outcome),
      (error) => caller.close({ failure: failureOf(error) }),
    )
    return deafParty
  }
}

/** The serving end of a circuit whose service takes a while to find. The caller must say nothing until it is spoken to. */
export function postponed(caller: Party, found: Promise<(caller: Party) => Party>): Party {
  let served = deafParty
  let closed = false
  found
    .then((serve) => {
      if (!closed) served = serve(caller)
    })
    .catch((error) => caller.close({ failure: failureOf(error) }))
  return {
    data: (value, block) => served.data(value, block),
    close: (outcome) => {
      closed = true
      served.close(outcome)
    },
  }
}

const CIRCUIT_LIMIT = 100_000
/** Half a frame, which leaves room for events. A frame that is too long would close a link that everyone shares. */
export const RELAYED_LIMIT_BYTES = 16 * 1024 * 1024
const TOO_LONG: Failure = {
  code: 'limit',
  message: `Between brokers, a request or its answer can have at most ${RELAYED_LIMIT_BYTES} bytes.`,
}

/** Returns false if the message is too long, and so has not been sent. */
type Send = (message: CircuitMessage, block?: Block) => unknown

/** The circuits on one connection. An id is positive at the end that opened it, and negative at the other. */
export class Circuits {
  private readonly parties = new Map<number, Party>()
  /** A link carries the requests of many grants. These are the ones that the other end has open. */
  private readonly shares = new Shares(CIRCUIT_LIMIT, `${CIRCUIT_LIMIT} open requests on one connection`)
  private readonly grantsById = new Map<number, string | undefined>()
  private readonly send: Send
  private readonly accept: Open
  private lastId = 0

  constructor(send: Send, accept: Open) {
    this.send = send
    this.accept = accept
  }

  readonly open: Open = (request, caller) => {
    const id = ++this.lastId
    const remote = this.remoteParty(id, caller)
    if (this.send({ kind: 'open', id, request }) === false) {
      this.drop(id)
      caller.close({ failure: TOO_LONG })
    }
    return remote
  }

  receive(message: CircuitMessage, block: Block): void {
    const id = -message.id
    if (message.kind === 'open') {
      this.serve(id, message.request)
    } else if (message.kind === 'data') {
      this.parties.get(id)?.data(message.value, block)
    } else {
      const party = this.parties.get(id)
      this.drop(id)
      party?.close({ value: message.value, failure: message.failure, block })
    }
  }

  closeAll(failure: Failure): void {
    const parties = [...this.parties.values()]
    for (const id of this.parties.keys()) this.drop(id)
    for (const party of parties) party.close({ failure })
  }

  private serve(id: number, request: Request): void {
    let served = deafParty
    this.drop(id)
    const remote = this.remoteParty(id, {
      data: (value, block) => served.data(value, block),
      close: (outcome) => served.close(outcome),
    })
    try {
      const holder = request.askers?.at(-1)
      this.shares.take(holder)
      this.grantsById.set(id, holder?.id)
      served = this.accept(request, remote)
    } catch (error) {
      remote.close({ failure: failureOf(error) })
    }
  }

  private drop(id: number): void {
    this.parties.delete(id)
    if (this.grantsById.has(id)) this.shares.count(this.grantsById.get(id), -1)
    this.grantsById.delete(id)
  }

  private remoteParty(id: number, local: Party): Party {
    this.parties.set(id, local)
    // The other end may use the id again after a reset, so being open is a matter of the party and not of the id.
    const isOpen = (): boolean => this.parties.get(id) === local
    const remote: Party = {
      data: (value, block) => {
        if (!isOpen() || this.send({ kind: 'data', id, value }, block) !== false) return
        remote.close({ failure: TOO_LONG })
        local.close({ failure: TOO_LONG })
      },
      close: ({ value, failure, block }) => {
        if (!isOpen()) return
        this.drop(id)
        if (this.send({ kind: 'close', id, value, failure }, block) === false)
          this.send({ kind: 'close', id, failure: TOO_LONG })
      },
    }
    return remote
  }
}

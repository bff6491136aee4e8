import { compileFilter, type Filter } from '../../filters/filter.js'
import type { Block } from '../../protocol/block.js'
import { answering, call, failureOf, type Party } from '../../protocol/circuits.js'
import { giveWay } from '../../protocol/clock.js'
import { CovercastError } from '../../protocol/errors.js'
import { checked } from '../../protocol/frame.js'
import {
  offeringLogsSchema,
  type SnapshotPage,
  type SnapshotRequest,
  snapshotRequestSchema,
} from '../../protocol/latest-messages.js'
import { checkedTypes } from '../../protocol/names.js'
import type { Gap, Start, Stretch } from '../../protocol/position.js'
import { isUnrestricted } from '../../protocol/principal.js'
import { matchFilter } from '../../routing/matcher.js'
import type { Router } from '../../routing/router.js'
import { typedKeyReader } from '../../storage/event-key.js'
import { RetainedIndex } from './retained-index.js'

const READ_BYTES = 512 * 1024
/** So that a snapshot of a few keys reads little more than their events. */
const EVENT_GUESS_BYTES = 2048
/** For all the snapshots that a broker is working out at one time. */
const KEYS_LIMIT_BYTES = 256 * 1024 * 1024
const KEY_COST_BYTES = 80
/** Others wait their turn, so that a crowd of new subscribers neither fills the memory nor slows publishing much. */
const SCANS_AT_ONCE = 2

/** Offers the latest event of each key in this broker's log, and the list of logs that a client must ask. */
export function offerSnapshots(router: Router): void {
  const lanes: Promise<unknown>[] = Array.from({ length: SCANS_AT_ONCE }, () => Promise.resolve())
  const scan = (snapshot: Snapshot): Promise<unknown> => {
    lanes.push(lanes.shift()!.then(() => snapshot.start()))
    return lanes.at(-1)!
  }
  /** A grant has one scan in the lanes at a time, so that its crowd keeps nobody else waiting. */
  const turns = new Map<string, Promise<unknown>>()
  const scanInTurn = (snapshot: Snapshot, grant: string): void => {
    const turn: Promise<unknown> = Promise.resolve(turns.get(grant))
      .then(() => scan(snapshot))
      .then(() => turns.get(grant) === turn && turns.delete(grant))
    turns.set(grant, turn)
  }
  const retained = new RetainedIndex(router)
  router.services.offer('snapshot', (args, caller, askers) => {
    const request = checked(args, snapshotRequestSchema)
    const snapshot = new Snapshot(router, request, caller)
    const asker = askers.at(-1)
    if (request.retainedPrefix !== undefined)
      void snapshot.startAt(retained.positionsOf(request.retainedPrefix, router.log.head))
    else if (asker && !isUnrestricted(asker)) scanInTurn(snapshot, asker.id)
    else void scan(snapshot)
    return snapshot
  })
  router.services.offer(
    'snapshot.logs',
    answering(snapshotRequestSchema.shape.types, async (types) => {
      // A leaf has heard only of the logs that offer what it wants already.
      const open = router.hub()?.circuits.open
      const request = { service: 'snapshot.logs', args: types }
      const above = open && (await call(open, request, offeringLogsSchema).catch(() => undefined))
      const logs = new Map(above?.value.map((log) => [log.name, log]))
      for (const entry of router.directory.routes.values()) {
        const { name, reachable } = entry
        if (types.some((type) => entry.offers(type))) logs.set(name, { name, reachable })
      }
      return { value: [...logs.values()] }
    }),
  )
}

/** Reads the log once to find each key's latest position, and again, a page at a time, for the events there. */
class Snapshot implements Party {
  private readonly router: Router
  private readonly caller: Party
  private readonly types: string[]
  private readonly filter: Filter
  private readonly scope: Filter
  private readonly keyOf: (block: Block, at: number) => string
  private readonly shared: boolean
  private readonly damaged: Gap[] = []
  private head = 0
  private positions = new Float64Array(0)
  private sent = 0
  private busy = true
  private closed = false

  constructor(router: Router, { types, filter, key, shared, scope = '' }: SnapshotRequest, caller: Party) {
    this.router = router
    this.caller = caller
    this.types = checkedTypes(types)
    this.filter = compileFilter(filter)
    this.keyOf = typedKeyReader(key)
    this.shared = shared
    this.scope = compileFilter(scope)
  }

  start(): Promise<void> {
    return this.answer(this.scan())
  }

  /** With no scan, where the latest positions are known. */
  startAt(known: Promise<Float64Array<ArrayBuffer>>): Promise<void> {
    this.head = this.router.log.head
    return this.answer(
      known.then((positions) => {
        this.positions = positions
      }),
    )
  }

  data(): void {
    if (!this.busy) void this.answer(undefined)
  }

  close(): void {
    this.closed = true
  }

  private async answer(scanned: Promise<void> | undefined): Promise<void> {
    this.busy = true
    try {
      await scanned
      const [page, block] = await this.nextPage()
      this.busy = false
      this.caller.data(page, block)
    } catch (error) {
      this.caller.close({ failure: failureOf(error) })
    }
  }

  private async scan(): Promise<void> {
    const latest = new Map<string, number>()
    let keysBytes = 0
    this.head = this.router.log.head
    for (let after = 0; after < this.head; ) {
      const { block, to, gaps = [] } = await this.read(after)
      this.damaged.push(...gaps.filter(({ reason }) => reason === 'damaged'))
      for (let at = 0; at < block.count && block.positions[at]! <= this.head; at++) {
        const key = this.keyOf(block, at)
        const { size } = latest
        if (latest.set(key, block.positions[at]!).size > size) keysBytes += KEY_COST_BYTES + key.length
      }
      if (keysBytes > KEYS_LIMIT_BYTES / SCANS_AT_ONCE) {
        throw new CovercastError(
          'limit',
          `The snapshot has more than ${latest.size} keys, which is too many. Use a table.`,
        )
      }
      after = to
    }
    this.positions = Float64Array.from(latest.values()).sort()
  }

  /** An event that has been compacted away since the scan was replaced by one past the head, which comes live. */
  private async nextPage(): Promise<[SnapshotPage, Block | undefined]> {
    const { positions, router } = this
    if (this.sent === positions.length) {
      return [
        { hidden: [], end: { place: { epoch: router.epoch, position: this.head }, gaps: this.damaged } },
        undefined,
      ]
    }
    const stretch = await this.read(positions[this.sent]! - 1, (positions.length - this.sent) * EVENT_GUESS_BYTES)
    const wanted = new Set<number>()
    while (positions[this.sent]! <= stretch.to) wanted.add(positions[this.sent++]!)
    const block = stretch.block.select(
      stretch.block.positions.flatMap((position, at) => (wanted.has(position) ? at : [])),
    )
    const picks = new Set(matchFilter(this.filter, router.name, block).filter((at) => !block.attributes(at)?.deleted))
    const hidden: SnapshotPage['hidden'] = []
    for (let at = 0; this.shared && at < block.count; at++) {
      if (!picks.has(at)) hidden.push([this.keyOf(block, at), block.stamps[at]!])
    }
    return [{ hidden }, block.select([...picks])]
  }

  private async read(position: number, wantedBytes = READ_BYTES): Promise<Stretch> {
    const { log, clock } = this.router
    await giveWay(clock)
    if (this.closed) throw new CovercastError('closed', 'The caller has gone.')
    const start: Start = { epoch: log.epoch, position }
    const stretch = await log.read(start, this.types, Math.min(wantedBytes, READ_BYTES))
    return { ...stretch, block: stretch.block.select(matchFilter(this.scope, this.router.name, stretch.block)) }
  }
}

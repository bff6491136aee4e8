import * as z from 'zod'
import { CovercastError } from '../../../protocol/errors.js'
import { queryInfoSchema } from '../../../protocol/queries.js'
import { unreachable } from '../../../routing/log-reader.js'
import type { Brokers } from './brokers.js'
import { mergedCut, withCounts } from './cuts.js'
import type { Keeper } from './keeper.js'
import { type Address, type Cut, cutSchema, type Give, pieceSchema, type Take } from './orders.js'
import { overtaken } from './parts.js'
import { disclosed, liveHolders, type Placement } from './placement.js'

/**
 * Gives a query's keys to other parts. The old parts are frozen, and their state is copied to where the new will find
 * it. One commit at the keeper then decides the move. If anything fails before that, the old parts go on as they were.
 */
export class Move {
  private readonly before: Placement
  private readonly donors: string[]
  private readonly keepsState: boolean
  private readonly address: Address

  constructor(
    private readonly keeper: Keeper,
    private readonly brokers: Brokers,
    private readonly takers: string[],
  ) {
    const { placement } = keeper
    this.before = placement
    this.donors = liveHolders(placement)
    this.keepsState = placement.wanted.revision === placement.running.revision
    this.address = { name: placement.running.name, id: placement.id, version: placement.version + 1 }
  }

  async run(): Promise<void> {
    const { keeper, before, donors, takers, address } = this
    const everyone = [...new Set([...donors, ...takers])]
    await this.check(everyone)
    await keeper.change((now) => {
      if (now.version !== before.version) throw overtaken()
      const strays = [...new Set([...now.strays, ...takers.filter((name) => !donors.includes(name))])]
      return { version: address.version, isMoving: true, strays }
    })
    const cuts = await this.freeze(everyone)
    if (this.keepsState) await this.copyState()
    await this.giveStarts(cuts)
    await keeper.change((now) => {
      this.checkCurrent()
      const strays = [...new Set([...now.strays, ...this.brokers.leftWith(now)])].filter(
        (name) => !takers.includes(name),
      )
      // With every part lost, so is its place in the input, and going back would repeat results.
      const running =
        donors.length > 0 || now.unborn.length > 0
          ? now.wanted
          : { ...now.wanted, startedAt: keeper.now(), since: undefined }
      const layout = { holders: takers, strays, lost: [], unborn: [], running, wanted: running }
      return { ...layout, version: now.version + 1, generation: address.version, isMoving: undefined }
    })
  }

  /** Whether keys change parts, as against one part's state going to one part. */
  private get divides(): boolean {
    return this.before.holders.length > 1 || this.takers.length > 1
  }

  private async check(everyone: string[]): Promise<void> {
    const { brokers, before, donors, takers, keepsState } = this
    const absent = everyone.find((name) => !brokers.isReachable(name))
    if (absent !== undefined) throw unreachable(absent)
    for (const name of takers) await brokers.check(name, before.wanted, keepsState ? { moves: 'in' } : {})
    if (keepsState) for (const name of donors) await brokers.check(name, before.running, { moves: 'out' })
    if (keepsState && takers.length < donors.length) await this.checkRoom()
  }

  /** A part loads all that it is given. With too much it would pause at once, or its broker would run out of memory. */
  private async checkRoom(): Promise<void> {
    const { brokers, before, donors, takers } = this
    const lists = await allOf(donors.map((name) => brokers.ask(name, 'part.list', {}, z.array(queryInfoSchema))))
    const parts = lists.flat().filter(({ partOf }) => partOf === before.id)
    const bytesEach = Math.ceil(parts.reduce((sum, { stateBytes }) => sum + stateBytes, 0) / takers.length)
    if (bytesEach <= before.wanted.maxStateBytes) return
    throw new CovercastError(
      'limit',
      `With fewer parts, each would have ${bytesEach} bytes of state, which is past max_state. Raise that, or keep the parts.`,
    )
  }

  /** All stop at one stamp, so that no new part starts behind what the old have told the queries that read them. */
  private async freeze(everyone: string[]): Promise<Cut[]> {
    const { brokers, keeper, address, before } = this
    const orderFor = (name: string) => ({ ...keeper.orderFor(name), statement: disclosed(before.wanted) })
    const stamps = await allOf(everyone.map((name) => brokers.ask(name, 'part.hold', orderFor(name), z.number())))
    const args = { ...address, stamp: Math.max(...stamps) }
    const cuts = await allOf(this.donors.map((name) => brokers.ask(name, 'part.freeze', args, cutSchema)))
    // Rows that wait for a log are kept with the rows of the table that they are to join.
    if (this.keepsState && this.reread.length > 0 && cuts.some(({ standing }) => standing.horizon.lagging)) {
      throw new CovercastError('again', 'Some of its input is behind, or cut off.')
    }
    return cuts
  }

  private get reread(): string[] {
    const { wanted } = this.before
    if (!this.keepsState) return wanted.tables.map(([table]) => table)
    return this.divides ? wanted.wholeTables : []
  }

  private async copyState(): Promise<void> {
    const { brokers, address, takers } = this
    const statement = disclosed(this.before.running)
    let copied = 0
    for (const donor of this.donors) {
      const among = this.divides ? takers.length : undefined
      const take: Take = { statement, moves: 'out', address, among, firstSerial: copied, isFirst: true }
      for (let isLast = false; !isLast; take.isFirst = false) {
        this.checkCurrent()
        const piece = await brokers.ask(donor, 'part.take', { ...take }, pieceSchema)
        const given = piece.chunks.map((chunks, at) => chunks.length > 0 && this.give(takers[at]!, { chunks }))
        await allOf(given)
        copied += piece.chunks.flat().length
        isLast = piece.isLast
      }
    }
  }

  private async giveStarts(cuts: Cut[]): Promise<void> {
    const { running, wanted } = this.before
    const { keepsState, reread } = this
    const goesOn = keepsState || wanted.since === undefined
    const cut = mergedCut(goesOn ? cuts : [], { inputs: running.inputs, queries: wanted.queries, reread, keepsState })
    const cutFor = (at: number) => (at === 0 && keepsState ? withCounts(cut, cuts) : cut)
    await allOf(this.takers.map((name, at) => this.give(name, { chunks: [], cut: cutFor(at) })))
  }

  private give(name: string, what: Pick<Give, 'chunks' | 'cut'>): Promise<void> {
    const { address, before, keepsState } = this
    const give: Give = { ...what, address, statement: disclosed(before.wanted), moves: keepsState ? 'in' : undefined }
    return this.brokers.tell(name, 'part.give', give)
  }

  private checkCurrent(): void {
    if (this.keeper.placement.version !== this.address.version) throw overtaken()
  }
}

/** As `Promise.all`, but nothing is still under way when it fails. */
async function allOf<Value>(steps: Value[]): Promise<Awaited<Value>[]> {
  await Promise.allSettled(steps)
  return Promise.all(steps)
}

import { partOfSlot, type Split, splitOf } from '../../../cep/plan/split.js'
import { type MovedRecord, recordsBySlot } from '../../../cep/runtime/saved-shares.js'
import { Block } from '../../../protocol/block.js'
import { CovercastError } from '../../../protocol/errors.js'
import type { Change } from '../../../storage/store.js'
import { jsonChange } from '../../../storage/stored-json.js'
import type { QueryHost } from '../host.js'
import { type Definition, readState, statePrefix } from '../stored.js'
import type { Chunk, Give, Piece, Take } from './orders.js'
import { overtaken, type Parts, type Staged, stagedKey } from './parts.js'

const PIECE_BYTES = 512 * 1024
const CHUNK_OVERHEAD_BYTES = 64

/** Reads a frozen part's state out, and stores what is given for a new part beside the old, where nothing uses it yet. */
export class StateTransfer {
  /** A frozen part gets another definition when its move ends, however it does, which frees these. */
  private readonly leaving = new WeakMap<Definition, Iterator<Piece, Piece>>()
  private readonly arriving = new WeakMap<Definition, Buffer[]>()

  constructor(
    private readonly host: QueryHost,
    private readonly parts: Parts,
  ) {}

  /** The next piece. */
  async take({ address, among, firstSerial, isFirst }: Take): Promise<Piece> {
    const { definition, compiled } = this.parts.at(address)
    if (isFirst) {
      if (!compiled) throw new CovercastError('refused', definition.paused!.reason)
      const state = await readState(this.host.context.store, definition)
      const records =
        among === undefined
          ? [...state].map(([name, bytes]) => ({ slot: 0, name, bytes }))
          : recordsBySlot(compiled.plan, splitOf(compiled.plan) as Split, state, firstSerial)
      this.leaving.set(definition, piecesOf(records, among ?? 1))
    }
    const pieces = this.leaving.get(definition)
    if (!pieces || this.parts.at(address).definition !== definition) throw overtaken()
    return pieces.next().value
  }

  give({ address, chunks, cut }: Give): Promise<void> {
    return this.host.inTurn(async () => {
      const { definition } = this.parts.at(address)
      const { name, version: generation } = address
      const prefix = statePrefix({ name, part: { generation } })
      const changes = chunks.flatMap((chunk): Change[] => {
        const bytes = this.completedBy(chunk, definition)
        return bytes ? [[prefix + chunk.name, bytes]] : []
      })
      if (cut) changes.push(jsonChange(stagedKey(name), { generation, cut } satisfies Staged))
      await this.host.context.log.append(Block.empty, changes)
    })
  }

  private completedBy({ offset, bytes, isLast }: Chunk, definition: Definition): Buffer | undefined {
    const before = this.arriving.get(definition) ?? []
    if (before.reduce((sum, { length }) => sum + length, 0) !== offset) throw overtaken()
    const all = [...before, Buffer.from(bytes, 'base64')]
    this.arriving.set(definition, isLast ? [] : all)
    return isLast ? Buffer.concat(all) : undefined
  }
}

function* piecesOf(records: Iterable<MovedRecord>, count: number): Generator<Piece, Piece> {
  const empty = () => Array.from({ length: count }, (): Chunk[] => [])
  let chunks = empty()
  let sizeBytes = 0
  for (const { slot, name, bytes } of records) {
    for (let offset = 0; offset < bytes.length; offset += PIECE_BYTES) {
      const chunk = Buffer.from(bytes.subarray(offset, offset + PIECE_BYTES))
      const isLast = offset + chunk.length === bytes.length
      chunks[partOfSlot(slot, count)]!.push({ name, offset, bytes: chunk.toString('base64'), isLast })
      sizeBytes += chunk.length + CHUNK_OVERHEAD_BYTES
      if (sizeBytes < PIECE_BYTES) continue
      yield { chunks, isLast: false }
      chunks = empty()
      sizeBytes = 0
    }
  }
  return { chunks, isLast: true }
}

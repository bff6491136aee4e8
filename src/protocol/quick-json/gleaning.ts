// A broker reads every event to check its JSON. It gleans on the way the fields that rights and filters have been found
// to want of that type, and leaves them with the block, so that nobody reads the event again.
import { isUtf8 } from 'node:buffer'
import type { Block } from '../block.js'
import { type Json, parseJson } from '../json.js'
import { TYPES_LIMIT } from '../names.js'
import { type FieldReader, fieldReader, type ShapeLearner, shapeLearner } from './fields.js'

/** Top-level fields, or undefined for the whole of the data. */
type Names = ReadonlySet<string> | undefined

/** For each event of a block that was checked here, what it was read with and what that gave. */
export interface Gleaned {
  readonly by: (Gleaning | undefined)[]
  readonly values: (Json | undefined)[]
  /** The payload with a character for each byte, or false if it is not all UTF-8. */
  bytes?: string | false
}

/** How events of one type are read, until someone wants more of them. */
interface Gleaning {
  readonly type: string
  readonly names: Names
  readonly learner: ShapeLearner | undefined
  readonly gleaner: Gleaner
}

const NO_NAMES: Names = new Set()

export class Gleaner {
  private readonly byType = new Map<string, Gleaning>()
  private readonly check = shapeLearner(NO_NAMES)
  private last: Gleaning | undefined

  /** Throws SyntaxError unless `json`, which is the event's data, is JSON. */
  read(block: Block, at: number, json: string): Json {
    const by = this.gleaningOf(block.types[at]!)
    return note(block, at, by, by.learner ? by.learner.read(json) : parseJson(json))
  }

  /** Reads an event of a known shape without decoding it. True means that it is UTF-8, JSON, and not deeply nested. */
  skim(block: Block, at: number): boolean {
    const by = this.gleaningOf(block.types[at]!)
    if (!by.learner) return false
    const gleaned = gleanedOf(block)
    gleaned.bytes ??= block.ascii || (isUtf8(block.payload) && block.payload.toString('latin1'))
    const value = gleaned.bytes ? by.learner.skim(gleaned.bytes.slice(block.dataStart(at), block.ends[at])) : undefined
    if (value !== undefined) note(block, at, by, value)
    return value !== undefined
  }

  /** Those who still want a field will say so again. */
  forget(): void {
    this.byType.clear()
    this.last = undefined
  }

  widen(type: string, wanted: Names): void {
    const { names } = this.byType.get(type) ?? { names: NO_NAMES }
    if (!includes(names, wanted)) this.add(type, names && wanted && new Set([...names, ...wanted]))
  }

  private gleaningOf(type: string): Gleaning {
    if (this.last?.type !== type) this.last = this.byType.get(type) ?? this.add(type, NO_NAMES)
    return this.last
  }

  private add(type: string, names: Names): Gleaning {
    if (this.byType.size >= TYPES_LIMIT) this.forget()
    const gleaning = { type, names, learner: names === NO_NAMES ? this.check : shapeLearner(names), gleaner: this }
    this.byType.set(type, gleaning)
    this.last = undefined
    return gleaning
  }
}

function gleanedOf(block: Block): Gleaned {
  block.gleaned ??= { by: new Array(block.count), values: new Array(block.count), bytes: undefined }
  return block.gleaned
}

function note(block: Block, at: number, by: Gleaning, value: Json): Json {
  const gleaned = gleanedOf(block)
  gleaned.by[at] = by
  gleaned.values[at] = value
  return value
}

/** Gives some fields of events: those gleaned if they are there, or else by reading. Keep it, since it learns. */
export class WantedFields {
  private readonly names: Names
  private readonly read: FieldReader
  private enough: Gleaning | undefined

  constructor(names: Iterable<string> | undefined) {
    this.names = names && new Set(names)
    this.read = fieldReader(this.names)
  }

  of(block: Block, at: number): Json {
    if (this.names?.size === 0) return null
    const by = block.gleaned?.by[at]
    if (by && by !== this.enough) {
      if (includes(by.names, this.names)) this.enough = by
      else by.gleaner.widen(by.type, this.names)
    }
    return by && by === this.enough ? (block.gleaned!.values[at] as Json) : this.read(block.json(at))
  }
}

function includes(names: Names, wanted: Names): boolean {
  if (!names || !wanted) return !names
  for (const name of wanted) if (!names.has(name)) return false
  return true
}

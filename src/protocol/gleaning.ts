// A broker reads every event to check its JSON. It gleans on the way the fields that rights and filters have been found
// to want of that type, and leaves them with the block, so that nobody reads the event again.
import type { Block } from './block.js'
import type { Json } from './json.js'
import { type FieldReader, fieldReader } from './json-fields.js'
import { TYPES_LIMIT } from './names.js'

/** Top-level fields, or undefined for the whole of the data. */
type Names = ReadonlySet<string> | undefined

/** For each event of a block that was checked here, what it was read with and what that gave. */
export interface Gleaned {
  readonly by: (Gleaning | undefined)[]
  readonly values: (Json | undefined)[]
}

/** How events of one type are read, until someone wants more of them. */
interface Gleaning {
  readonly type: string
  readonly names: Names
  readonly read: FieldReader
  readonly gleaner: Gleaner
}

const NO_NAMES: Names = new Set()

export class Gleaner {
  private readonly byType = new Map<string, Gleaning>()
  private readonly check = fieldReader(NO_NAMES)
  private last: Gleaning | undefined

  /** Throws SyntaxError unless `json`, which is the event's data, is JSON. */
  read(block: Block, at: number, json: string): Json {
    const type = block.types[at]!
    if (this.last?.type !== type) this.last = this.byType.get(type) ?? this.add(type, NO_NAMES)
    block.gleaned ??= { by: new Array(block.count), values: new Array(block.count) }
    const value = this.last.read(json)
    block.gleaned.by[at] = this.last
    block.gleaned.values[at] = value
    return value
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

  private add(type: string, names: Names): Gleaning {
    if (this.byType.size >= TYPES_LIMIT) this.forget()
    const gleaning = { type, names, read: names === NO_NAMES ? this.check : fieldReader(names), gleaner: this }
    this.byType.set(type, gleaning)
    this.last = undefined
    return gleaning
  }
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

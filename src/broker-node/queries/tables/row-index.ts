import { subjectOf } from '../../../cep/joins/changes.js'
import { toNumeric } from '../../../filters/values.js'
import type { Place } from '../../../protocol/position.js'
import { Turns } from '../../../protocol/turns.js'
import { joinBlocks } from '../../../storage/batch.js'
import type { Log } from '../../../storage/log.js'
import { type Changes, readChanges } from './table-log.js'

const LIMIT_BYTES = 256 * 1024 * 1024
const KEY_COST_BYTES = 80

/** Where in the log each row of a table is, so that a row is found without reading the rest. It catches up when asked. */
export class RowIndex {
  private readonly positions = new Map<string, number>()
  /** The subjects that spell a number in some other way, under its plain one: `id = 7` also matches the row "007". */
  private readonly spellings = new Map<string, Set<string>>()
  private sizeBytes = 0
  private readTo: Place | undefined
  private isTooLarge = false
  private readonly turns = new Turns()

  constructor(
    private readonly log: Log,
    private readonly name: string,
  ) {}

  /** The rows whose key may equal this one. Undefined if only reading the whole table can tell. */
  rowsAt(key: readonly unknown[]): Promise<Changes | undefined> {
    return this.turns.take(() => this.find(plainOf(subjectOf(key))))
  }

  private async find(plain: string): Promise<Changes | undefined> {
    if (this.isTooLarge || !(await this.catchUp())) return this.forget()
    const { log, name, positions } = this
    const subjects = [plain, ...(this.spellings.get(plain) ?? [])].filter((subject) => positions.has(subject))
    subjects.sort((a, b) => positions.get(a)! - positions.get(b)!)
    const rows = []
    for (const subject of subjects) {
      const position = positions.get(subject)!
      const { block } = await log.read({ epoch: log.epoch, position: position - 1 }, [name], 1)
      // It is damaged, or has been compacted away for a change that the index has not seen.
      if (block.positions[0] !== position) return this.forget()
      rows.push(block.select([0]))
    }
    const latest = new Map(subjects.map((subject, at) => [subject, at]))
    return { block: joinBlocks(rows), latest, loss: undefined, to: this.readTo!, more: false }
  }

  private async catchUp(): Promise<boolean> {
    for (;;) {
      const { block, latest, loss, to, more } = await readChanges(this.log, this.name, this.readTo)
      for (const [subject, at] of latest) this.note(subject, at === undefined ? undefined : block.positions[at])
      this.readTo = to
      this.isTooLarge = this.sizeBytes > LIMIT_BYTES
      if (loss || this.isTooLarge) return false
      if (!more) return true
    }
  }

  private note(subject: string, position: number | undefined): void {
    const { positions, spellings } = this
    const before = positions.size
    if (position === undefined) positions.delete(subject)
    else positions.set(subject, position)
    if (positions.size === before) return
    this.sizeBytes += (positions.size - before) * (KEY_COST_BYTES + subject.length)
    const plain = plainOf(subject)
    if (plain === subject) return
    const others = spellings.get(plain) ?? new Set()
    if (!others.delete(subject)) others.add(subject)
    if (others.size > 0) spellings.set(plain, others)
    else spellings.delete(plain)
  }

  private forget(): undefined {
    this.positions.clear()
    this.spellings.clear()
    this.sizeBytes = 0
    this.readTo = undefined
  }
}

function plainOf(subject: string): string {
  return subjectOf(keyOf(subject).map((value) => toNumeric(value) ?? value))
}

/** Anyone can publish under a table's name, so a subject may be no key at all. */
function keyOf(subject: string): unknown[] {
  try {
    const key: unknown[] = subject.startsWith('[') ? JSON.parse(subject) : [subject]
    return key.every((text) => typeof text === 'string') ? key : [subject]
  } catch {
    return [subject]
  }
}

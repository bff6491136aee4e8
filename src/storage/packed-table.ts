import type { Table } from './batch-tables.js'

const PAGE_ROWS = 256
const PAGE_BYTES = 64 * 1024
/** A row is its key's two numbers, then where its value starts and ends. */
const ROW = 4

/** Neighbouring rows over one buffer. Bytes are never overwritten, so values handed out stay good. */
class Page {
  rows = new Float64Array(ROW)
  count = 0
  data: Buffer
  usedBytes: number
  liveBytes: number

  /** The first value is not copied, so a large one, which keeps a page to itself, never is. */
  constructor(major: number, minor: number, value: Buffer) {
    this.rows.set([major, minor, 0, value.length])
    this.count = 1
    this.data = value
    this.usedBytes = value.length
    this.liveBytes = value.length
  }

  /** Negative if the row's key comes before this one. */
  compare(row: number, major: number, minor: number): number {
    return this.rows[row * ROW]! - major || this.rows[row * ROW + 1]! - minor
  }

  /** The first row at or after the key. */
  find(major: number, minor: number): number {
    let low = 0
    let high = this.count
    while (low < high) {
      const middle = (low + high) >>> 1
      if (this.compare(middle, major, minor) < 0) low = middle + 1
      else high = middle
    }
    return low
  }

  holds(row: number, major: number, minor: number): boolean {
    return row < this.count && this.compare(row, major, minor) === 0
  }

  key(row: number): [number, number] {
    return [this.rows[row * ROW]!, this.rows[row * ROW + 1]!]
  }

  value(row: number): Buffer {
    return this.data.subarray(this.rows[row * ROW + 2], this.rows[row * ROW + 3])
  }

  fits(value: Buffer): boolean {
    return this.count < PAGE_ROWS && this.liveBytes + value.length <= PAGE_BYTES
  }

  insert(row: number, major: number, minor: number, value: Buffer): void {
    if (this.usedBytes + value.length > this.data.length || this.count * ROW === this.rows.length) {
      this.repack(Math.min(this.count * 4, PAGE_ROWS), Math.min((this.liveBytes + value.length) * 4, PAGE_BYTES))
    }
    const { rows } = this
    const at = row * ROW
    rows.copyWithin(at + ROW, at, this.count++ * ROW)
    this.data.set(value, this.usedBytes)
    rows[at] = major
    rows[at + 1] = minor
    rows[at + 2] = this.usedBytes
    this.usedBytes += value.length
    rows[at + 3] = this.usedBytes
    this.liveBytes += value.length
  }

  remove(row: number): void {
    const at = row * ROW
    this.liveBytes -= this.rows[at + 3]! - this.rows[at + 2]!
    this.rows.copyWithin(at, at + ROW, this.count-- * ROW)
    if (this.count > 0 && this.liveBytes * 2 < this.usedBytes) this.shrink()
  }

  /** Moves the rows from `row` on to a new page. */
  split(row: number): Page {
    const rest = new Page(...this.key(row), this.value(row))
    rest.rows = this.rows.subarray(row * ROW)
    rest.data = this.data
    rest.count = this.count - row
    rest.liveBytes = 0
    for (let at = 0; at < rest.count * ROW; at += ROW) rest.liveBytes += rest.rows[at + 3]! - rest.rows[at + 2]!
    this.count = row
    this.liveBytes -= rest.liveBytes
    rest.shrink()
    this.shrink()
    return rest
  }

  shrink(): void {
    if (this.liveBytes < this.data.length || this.count * ROW < this.rows.length)
      this.repack(this.count, this.liveBytes)
  }

  private repack(rowCount: number, sizeBytes: number): void {
    const rows = new Float64Array(rowCount * ROW)
    const data = Buffer.allocUnsafeSlow(sizeBytes)
    rows.set(this.rows.subarray(0, this.count * ROW))
    let offset = 0
    for (let at = 0; at < this.count * ROW; ) {
      const start = rows[at + 2]!
      let end = start
      for (; at < this.count * ROW && rows[at + 2] === end; at += ROW) {
        end = rows[at + 3]!
        rows[at + 2]! += offset - start
        rows[at + 3]! += offset - start
      }
      offset += this.data.copy(data, offset, start, end)
    }
    this.rows = rows
    this.data = data
    this.usedBytes = offset
  }
}

/** An ordered table in memory that costs the heap a few objects for each page, and none for each row. */
export class PackedTable implements Table {
  private readonly pages: Page[] = []

  get(major: number, minor: number): Buffer | undefined {
    const page = this.pages[this.pageOf(major, minor)]
    const row = page?.find(major, minor) ?? 0
    return page?.holds(row, major, minor) ? page.value(row) : undefined
  }

  put(major: number, minor: number, value: Buffer): void {
    const at = this.pageOf(major, minor)
    const page = this.pages[at]
    const row = page?.find(major, minor) ?? 0
    if (page?.holds(row, major, minor)) {
      this.remove(major, minor)
      this.put(major, minor, value)
    } else if (page?.fits(value)) {
      page.insert(row, major, minor, value)
    } else if (page && row > 0 && row < page.count) {
      this.pages.splice(at + 1, 0, page.split(row))
      this.put(major, minor, value)
    } else {
      page?.shrink()
      this.pages.splice(row === 0 ? at : at + 1, 0, new Page(major, minor, value))
    }
  }

  remove(major: number, minor: number): void {
    const at = this.pageOf(major, minor)
    const page = this.pages[at]
    const row = page?.find(major, minor) ?? 0
    if (!page?.holds(row, major, minor)) return
    page.remove(row)
    if (page.count === 0) this.pages.splice(at, 1)
  }

  *keys(major: number, minor: number): Generator<[number, number]> {
    const first = this.pageOf(major, minor)
    for (let at = first; at < this.pages.length; at++) {
      const page = this.pages[at]!
      for (let row = at === first ? page.find(major, minor) : 0; row < page.count; row++) yield page.key(row)
    }
  }

  copyTo(other: Table): void {
    for (const page of this.pages) {
      for (let row = 0; row < page.count; row++) other.put(...page.key(row), page.value(row))
    }
  }

  /** The last page that starts at or before the key, or else the first. */
  private pageOf(major: number, minor: number): number {
    let low = 0
    let high = this.pages.length - 1
    while (low < high) {
      const middle = (low + high + 1) >>> 1
      if (this.pages[middle]!.compare(0, major, minor) <= 0) low = middle
      else high = middle - 1
    }
    return low
  }
}

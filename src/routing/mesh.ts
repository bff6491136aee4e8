import type { MeshRecord } from '../protocol/link-messages.js'

/** The peers' link states, and from them this peer's first hop on a shortest path to each other. */
export class Mesh {
  private readonly records = new Map<string, MeshRecord>()
  private own: MeshRecord

  constructor(name: string, firstVersion: number) {
    this.own = { name, version: firstVersion, links: [] }
  }

  get all(): MeshRecord[] {
    return [this.own, ...this.records.values()]
  }

  /** Returns the record to flood. */
  setLinks(links: string[]): MeshRecord {
    this.own = { name: this.own.name, version: this.own.version + 1, links }
    return this.own
  }

  /** Returns the records that were news, and whether one from an earlier boot outranks our own. */
  receive(records: readonly MeshRecord[]): { news: MeshRecord[]; outranked: boolean } {
    const news: MeshRecord[] = []
    let outranked = false
    for (const record of records) {
      if (record.name === this.own.name) {
        if (!supersedes(record, this.own)) continue
        this.own = { ...this.own, version: record.version }
        outranked = true
      } else if (supersedes(record, this.records.get(record.name))) {
        this.records.set(record.name, record)
        news.push(record)
      }
    }
    return { news, outranked }
  }

  /**
   * Breadth first, with ties to the lowest name. That rule also means that two copies of an event, once parted, never
   * meet again on a later link. A link counts only if both ends report it, so a dead peer's last record leads nowhere.
   */
  nextHops(start = this.own): Map<string, string> {
    const hops = new Map<string, string>()
    const reach = (name: string, from: string, hop: string): void => {
      if (name !== start.name && !hops.has(name) && this.records.get(name)?.links.includes(from)) hops.set(name, hop)
    }
    for (const name of start.links.toSorted()) reach(name, start.name, name)
    for (const [from, hop] of hops) for (const name of this.records.get(from)!.links) reach(name, from, hop)
    return hops
  }

  /** The peers that a frame passes on its way to one in reach, as each of them will choose. It ends with that one. */
  pathTo(name: string): string[] {
    const path: string[] = []
    for (let hop = this.nextHops().get(name); hop !== undefined && hop !== name; ) {
      path.push(hop)
      hop = this.nextHops(this.records.get(hop)).get(name)
    }
    return [...path, name]
  }

  /** Drops the records of peers that are out of reach. Whoever sees one come back floods its record again. */
  prune(): void {
    const hops = this.nextHops()
    for (const name of this.records.keys()) if (!hops.has(name)) this.records.delete(name)
  }
}

function supersedes(record: MeshRecord, known: MeshRecord | undefined): boolean {
  if (!known || record.version !== known.version) return !known || record.version > known.version
  return record.links.join('\n') > known.links.join('\n')
}

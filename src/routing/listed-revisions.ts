import type { Neighbour } from './neighbour.js'

/** The two least of some neighbours' revisions, which give the least without any one of them. */
class Least {
  private holder: Neighbour | undefined
  private first: number
  private second: number

  constructor(ceiling: number) {
    this.first = this.second = ceiling
  }

  add(neighbour: Neighbour, revision: number): void {
    this.second = Math.min(this.second, Math.max(this.first, revision))
    if (revision >= this.first) return
    this.first = revision
    this.holder = neighbour
  }

  without(neighbour: Neighbour | undefined): number {
    return neighbour === this.holder ? this.second : this.first
  }
}

/** The revision for which the logs beyond the neighbours have been listed, worked out in one pass for any asker. */
export class ListedRevisions {
  private readonly ofAll: Least
  private readonly ofLeaves: Least

  constructor(neighbours: Iterable<Neighbour>, announcedRevision: number) {
    this.ofAll = new Least(announcedRevision)
    this.ofLeaves = new Least(announcedRevision)
    for (const neighbour of neighbours) {
      const revision = neighbour.listedRevision(announcedRevision)
      this.ofAll.add(neighbour, revision)
      if (neighbour.role === 'leaf') this.ofLeaves.add(neighbour, revision)
    }
  }

  /** With `asker`, only the neighbours to which that one's wishes are passed on count. */
  for(asker?: Neighbour): number {
    return (asker && asker.role !== 'leaf' ? this.ofLeaves : this.ofAll).without(asker)
  }
}

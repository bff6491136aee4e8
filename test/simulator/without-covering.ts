import { CoveringForest } from '../../src/filters/covering/covering-forest.js'
import type { Filter } from '../../src/filters/filter.js'

const members = new WeakMap<object, { texts: Set<string>; added: string[] }>()

function membersOf(forest: object): { texts: Set<string>; added: string[] } {
  if (!members.has(forest)) members.set(forest, { texts: new Set(), added: [] })
  return members.get(forest)!
}

/** Announces every distinct filter. It is only for runs in which nobody unsubscribes. */
const plain = {
  add({ text }: Filter): void {
    const { texts, added } = membersOf(this)
    if (!texts.has(text)) added.push(text)
    texts.add(text)
  },
  get announcedCount(): number {
    return membersOf(this).texts.size
  },
  announced(): Iterable<string> {
    return membersOf(this).texts
  },
  takeChanges(): { added: string[]; removed: string[] } {
    return { added: membersOf(this).added.splice(0), removed: [] }
  },
}

/** Runs `work` with covering taken out of every broker, to see what it saves. */
export async function withoutCovering<Result>(work: () => Promise<Result>): Promise<Result> {
  const real = Object.getOwnPropertyDescriptors(CoveringForest.prototype)
  Object.defineProperties(CoveringForest.prototype, Object.getOwnPropertyDescriptors(plain))
  try {
    return await work()
  } finally {
    Object.defineProperties(CoveringForest.prototype, real)
  }
}

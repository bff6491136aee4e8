import type { CoveringForest } from '../../filters/covering/covering-forest.js'
import type { Demands, ForestPage, ForestRequest } from '../../protocol/inspection.js'
import type { Router } from '../../routing/router.js'
import { inSlices } from './slices.js'

const TYPES_LIMIT = 500
const PAGE_LIMIT_CHARACTERS = 1_000_000
/** For finding the parts of a merged filter. */
const STEPS_LIMIT = 20_000

/** The types with the most filters first. */
export function demandsOf({ interest }: Router): Demands {
  const types = [...interest.demands.values()].map(({ type, covers }) => {
    const { forest } = covers.get('up')!
    return { type, filters: forest.size, announced: forest.announcedCount }
  })
  const shown = types.sort((a, b) => b.filters - a.filters || a.type.localeCompare(b.type)).slice(0, TYPES_LIMIT)
  return { types: shown, omitted: types.length - shown.length }
}

/** One level of the forest that a broker announces to its peers or its hub. Only a search looks at every filter. */
export async function forestPage({ interest, clock }: Router, request: ForestRequest): Promise<ForestPage> {
  const forest = interest.demands.get(request.type)?.covers.get('up')?.forest
  if (!forest) return { filters: [], more: false }
  const page = new Page(request.limit)
  const { under, containing } = request
  if (containing) {
    await inSlices(clock, forest.texts(), (text) => !text.includes(containing) || page.add(text))
  } else {
    let steps = 0
    for (const text of under === undefined ? forest.announced() : forest.under(under)) {
      page.more = ++steps > STEPS_LIMIT
      if (page.more || (text !== undefined && !page.add(text))) break
    }
  }
  return page.describe(forest)
}

class Page {
  more = false
  private readonly texts = new Set<string>()
  private characters = 0

  constructor(private readonly limit: number) {}

  /** False once the page is full. */
  add(text: string): boolean {
    if (this.texts.has(text)) return true
    this.more = this.texts.size === this.limit || this.characters > PAGE_LIMIT_CHARACTERS
    if (!this.more) this.texts.add(text)
    this.characters += text.length
    return !this.more
  }

  describe(forest: CoveringForest): ForestPage {
    return { filters: [...this.texts].sort().map((text) => ({ text, ...forest.describe(text) })), more: this.more }
  }
}

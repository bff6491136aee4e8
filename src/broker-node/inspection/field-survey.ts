import * as z from 'zod'
import type { Step } from '../../filters/ast.js'
import { printPath } from '../../filters/printer.js'
import { answering } from '../../protocol/circuits.js'
import { type Fields, fieldsSchema } from '../../protocol/fields.js'
import type { Json } from '../../protocol/json.js'
import { checkedTypes } from '../../protocol/names.js'
import type { Router } from '../../routing/router.js'
import { answersOf, recentData } from './sampling.js'

const PATH_LIMIT = 2000
const PATH_CHARACTERS = 1000

const requestSchema = z.object({ types: z.array(z.string()), filter: z.literal('') })

/** Lists the paths and kinds of value in recent events. Each log looks at its own, and no value crosses a link. */
export function offerFieldSurvey(router: Router): void {
  router.services.offer(
    'fields',
    answering(requestSchema, async (args) => {
      checkedTypes(args.types)
      const brokers = (await router.claims.survey()).filter(({ reachable }) => reachable)
      const tally = new Tally()
      for (const fields of await answersOf(router, brokers, { service: 'fields.here', args }, fieldsSchema))
        tally.merge(fields)
      return { value: tally.result() }
    }),
  )
  router.services.offer(
    'fields.here',
    answering(requestSchema, async ({ types }) => {
      const tally = new Tally()
      for await (const data of recentData(router.log, types)) tally.see(data)
      return { value: tally.result() }
    }),
  )
}

class Tally {
  private readonly byPath = new Map<string, Record<string, number>>()
  private eventsSeen = 0
  private truncated = false

  see(data: Json): void {
    const found = new Set<string>()
    const visit = (value: Json, steps: Step[]): void => {
      const kind = kindOf(value)
      const path = printPath({ steps })
      const isListed = steps.length > 0 || kind !== 'object'
      if (isListed && !found.has(kind + path) && !this.add(path, kind, 1)) return
      found.add(kind + path)
      if (Array.isArray(value)) for (const element of value.slice(0, 100)) visit(element, [...steps, 0])
      else if (kind === 'object') for (const [name, field] of Object.entries(value!)) visit(field, [...steps, name])
    }
    visit(data, [])
    this.eventsSeen++
  }

  merge({ eventsSeen, fields, truncated }: Fields): void {
    this.eventsSeen += eventsSeen
    this.truncated ||= truncated
    for (const { path, kinds } of fields) for (const [kind, count] of Object.entries(kinds)) this.add(path, kind, count)
  }

  result(): Fields {
    const fields = [...this.byPath].map(([path, kinds]) => ({ path, kinds }))
    return { eventsSeen: this.eventsSeen, fields, truncated: this.truncated }
  }

  private add(path: string, kind: string, count: number): boolean {
    const kinds = this.byPath.get(path)
    if (kinds) kinds[kind] = (kinds[kind] ?? 0) + count
    else if (this.byPath.size < PATH_LIMIT && path.length <= PATH_CHARACTERS) this.byPath.set(path, { [kind]: count })
    else this.truncated = true
    return this.byPath.has(path)
  }
}

function kindOf(value: Json): string {
  if (value === null) return 'null'
  if (Array.isArray(value)) return 'array'
  return typeof value === 'string' ? 'text' : typeof value === 'bigint' ? 'number' : typeof value
}

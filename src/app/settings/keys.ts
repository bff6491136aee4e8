import * as z from 'zod'
import { didYouMean } from '../../filters/source.js'

export type Shape = z.core.JSONSchema.JSONSchema

/** What a schema accepts, in a form that can be walked. */
export const shapeOf = (schema: z.ZodType): Shape => z.toJSONSchema(schema, { io: 'input', unrepresentable: 'any' })

/** A shape and its alternatives, each by itself. */
export const formsOf = (shape: Shape): Shape[] => (shape.anyOf ?? shape.oneOf)?.flatMap(formsOf) ?? [shape]

export const partsOf = (shape: Shape): Map<string, Shape> =>
  new Map(formsOf(shape).flatMap(({ properties = {} }) => Object.entries(properties as Record<string, Shape>)))

/** Every setting that has a fixed place, with its path. */
export function settingsIn(shape: Shape, above: string[] = []): [path: string[], shape: Shape][] {
  return [...partsOf(shape)].flatMap(([key, part]) => [[[...above, key], part], ...settingsIn(part, [...above, key])])
}

/** A complaint about each key that the shape has no place for, at any depth. */
export function unknownKeys(value: unknown, shape: Shape, above: string[] = [], whole = shape): string[] {
  if (typeof value !== 'object' || value === null) return []
  const parts = partsOf(shape)
  const others = formsOf(shape).map((form) => (Array.isArray(value) ? form.items : form.additionalProperties))
  const other = others.find((form): form is Shape => typeof form === 'object')
  return Object.entries(value).flatMap(([key, part]) => {
    const path = [...above, key]
    const known = parts.get(key) ?? other
    if (known) return unknownKeys(part, known, path, whole)
    if (parts.size === 0 || Array.isArray(value)) return []
    return `there is no "${path.join('.')}"${suggestionFor(key, [...parts.keys()], whole)}`
  })
}

/** A misspelling, a key at the wrong depth, or the start of one, as a flag such as --data is. */
function suggestionFor(key: string, siblings: string[], whole: Shape): string {
  const elsewhere = settingsIn(whole).find(([path]) => path.at(-1) === key)?.[0]
  const meant = elsewhere?.join('.') ?? siblings.find((sibling) => key.length > 2 && sibling.startsWith(key))
  return (
    didYouMean(key, siblings) || (meant ? `; did you mean "${meant}"?` : `; the choices are ${siblings.join(', ')}`)
  )
}

import { parseExpression } from '../filters/parser.js'
import { pathReader } from '../filters/paths.js'
import { Tokens } from '../filters/tokens.js'
import { fieldsRead } from '../filters/tree.js'
import { valueKey } from '../filters/values.js'
import type { Block } from '../protocol/block.js'
import { CovercastError } from '../protocol/errors.js'
import { fieldReader } from '../protocol/quick-json/fields.js'
import type { Attributes } from '../protocol/record.js'

/** An event's key, or undefined if it has none. Keys are equal where GROUP BY would find them so. */
export type KeyReader = (block: Block, at: number) => string | undefined

/** Retained copies of all types share one, so the original's type is part of their key. */
export function subjectKeyOf({ subject, copyOf }: Attributes): string | undefined {
  if (copyOf === undefined) return subject
  return subject === undefined ? copyOf : `${copyOf}\n${subject}`
}

const subjectKey: KeyReader = (block, at) => subjectKeyOf(block.attributes(at) ?? {})

/** `text` is `$subject`, or the path of a field. */
export function keyReader(text: string): KeyReader {
  const tokens = new Tokens({ text, label: 'Filter' })
  const node = tokens.atEnd ? undefined : parseExpression(tokens)
  if (tokens.atEnd && node?.kind === 'envelope' && node.name === 'subject') {
    return subjectKey
  }
  if (!tokens.atEnd || node?.kind !== 'path') {
    throw new CovercastError(
      'invalid_key',
      `A key is $subject or a field, such as device.id or "odd name", not: ${text}`,
    )
  }
  const parse = fieldReader(fieldsRead(node))
  const read = pathReader(node.steps)
  return (block, at) => {
    const value = read(parse(block.json(at)))
    return value === null ? undefined : valueKey(value)
  }
}

/** A key that tells types apart. Events of one type that have no key share one, as they would in GROUP BY. */
export function typedKeyReader(text: string): (block: Block, at: number) => string {
  const keyOf = keyReader(text)
  return (block, at) => {
    const key = keyOf(block, at)
    return key === undefined ? block.types[at]! : `${block.types[at]}\n${key}`
  }
}

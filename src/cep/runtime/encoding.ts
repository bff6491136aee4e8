// biome-ignore lint/style/noRestrictedImports: structured clone to bytes does no I/O
import { Deserializer, Serializer } from 'node:v8'
import type { KeyedOperator } from '../operator.js'

export function encode(value: unknown): Buffer {
  // Not `serialize`: it would have typed arrays come back as views of the stored bytes.
  const serializer = new Serializer()
  serializer.writeHeader()
  serializer.writeValue(value)
  return serializer.releaseBuffer()
}

export function decode<T>(bytes: Uint8Array): T {
  const deserializer = new Deserializer(bytes)
  deserializer.readHeader()
  return deserializer.readValue()
}

export const savedForm = (operator: KeyedOperator, state: unknown): unknown =>
  operator.save ? operator.save(state) : state

export const runningForm = (operator: KeyedOperator, saved: unknown): unknown =>
  operator.restore ? operator.restore(saved) : saved

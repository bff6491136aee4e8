import { rm, writeFile } from 'node:fs/promises'
import * as z from 'zod'
import { homePath, readPrivate } from './home.js'

const currentSchema = z.object({ name: z.string(), addresses: z.array(z.string()) })
type Current = z.infer<typeof currentSchema>

/** The context that the user has switched to, if any. Reading it loads no cryptography. */
export function currentContext(): Promise<Current | undefined> {
  return readPrivate(homePath('current.json'), currentSchema, 'the name of a context')
}

export function switchContext(current: Current | undefined): Promise<void> {
  const path = homePath('current.json')
  return current ? writeFile(path, JSON.stringify(current), { mode: 0o600 }) : rm(path, { force: true })
}

import { randomUUID } from 'node:crypto'
import { appendFile, link, mkdir, readdir, readFile, rm, writeFile } from 'node:fs/promises'
import { homedir } from 'node:os'
import { dirname, join } from 'node:path'
import type { z } from 'zod'
import { CovercastError } from '../../protocol/errors.js'

const PRIVATE = { mode: 0o600, flush: true }

/** A path in the folder that holds this user's keys. */
export function homePath(...parts: string[]): string {
  const { COVERCAST_HOME, XDG_CONFIG_HOME, APPDATA } = process.env
  return join(COVERCAST_HOME || join(XDG_CONFIG_HOME || APPDATA || join(homedir(), '.config'), 'covercast'), ...parts)
}

/** A file named for text that a user chose. */
export function homeFile(folder: string, name: string, extension = '.json'): string {
  return homePath(folder, encodeURIComponent(name) + extension)
}

/** The names that were given to `homeFile`. */
export async function namesIn(folder: string): Promise<string[]> {
  const files = (await readdir(homePath(folder)).catch(ifAbsent)) ?? []
  return files
    .filter((file) => file.endsWith('.json'))
    .map((file) => decodeURIComponent(file.slice(0, -5)))
    .sort()
}

function ifAbsent(error: NodeJS.ErrnoException): undefined {
  if (error.code !== 'ENOENT') throw error
}

/** Makes a whole file that only its owner can read. False if there is one already, as a key is never written over. */
export async function createPrivate(path: string, text: string): Promise<boolean> {
  await mkdir(dirname(path), { recursive: true, mode: 0o700 })
  const draft = `${path}.${randomUUID()}`
  try {
    await writeFile(draft, text, PRIVATE)
    await link(draft, path)
    return true
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'EEXIST') return false
    throw error
  } finally {
    await rm(draft, { force: true })
  }
}

/** Undefined where there is no such file. The error for a damaged one quotes none of it, as it may hold a key. */
export async function readPrivate<Value>(
  path: string,
  schema: z.ZodType<Value>,
  what: string,
): Promise<Value | undefined> {
  const bytes = await readFile(path).catch(ifAbsent)
  if (!bytes) return undefined
  const value = parsed(new TextDecoder().decode(bytes), schema)
  if (value === undefined) throw new CovercastError('bad_grant', `${path} is not ${what}, or is damaged.`)
  return value
}

/** Adds lines of JSON. Each starts afresh, so that one torn by a crash spoils no other. */
export async function appendLines(path: string, values: readonly unknown[]): Promise<void> {
  await mkdir(dirname(path), { recursive: true, mode: 0o700 })
  await appendFile(path, values.map((value) => `\n${JSON.stringify(value)}`).join(''), PRIVATE)
}

export async function readLines<Value>(path: string, schema: z.ZodType<Value>): Promise<Value[]> {
  const text = (await readFile(path, 'utf8').catch(ifAbsent)) ?? ''
  return text.split('\n').flatMap((line) => parsed(line, schema) ?? [])
}

function parsed<Value>(json: string, schema: z.ZodType<Value>): Value | undefined {
  try {
    return schema.parse(JSON.parse(json))
  } catch {
    return undefined
  }
}

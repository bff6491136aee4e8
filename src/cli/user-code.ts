import { existsSync } from 'node:fs'
import { resolve } from 'node:path'
import { text } from 'node:stream/consumers'
import { pathToFileURL } from 'node:url'
import { readTextFile } from '../app/text-file.js'
import type { Functions } from '../cep/functions.js'
import { messageOf } from '../protocol/errors.js'
import { UsageError } from './usage-error.js'

/** A small file's text, or standard input's for `-`. */
export function readSmallFile(path: string): Promise<string> {
  return path === '-' ? text(process.stdin) : readTextFile(path)
}

/** An argument that is either SQL or the name of a file of it. */
export async function sqlIn(argument: string): Promise<string> {
  const namesFile = argument === '-' || /^\S+\.sql$/i.test(argument) || existsSync(argument)
  return namesFile ? readSmallFile(argument) : argument
}

/** The functions that a module exports, by name or in its default export. */
export async function loadFunctions(path: string | undefined): Promise<Functions | undefined> {
  if (path === undefined) return undefined
  try {
    const { default: grouped, 'module.exports': _, ...named } = await import(pathToFileURL(resolve(path)).href)
    return { ...grouped, ...named }
  } catch (error) {
    throw new UsageError(`Cannot load the functions in ${path}: ${messageOf(error)}`, { cause: error })
  }
}

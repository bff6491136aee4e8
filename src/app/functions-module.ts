import { resolve } from 'node:path'
import { pathToFileURL } from 'node:url'
import type { Functions } from '../cep/functions.js'
import { CovercastError, messageOf } from '../protocol/errors.js'

const MODULE_PATH = Symbol('the module that these functions are from')

/** The functions that a module exports, by name or in its default export. */
export async function loadFunctions(path: string | undefined): Promise<Functions | undefined> {
  if (path === undefined) return undefined
  try {
    const { default: grouped, 'module.exports': _, ...named } = await import(pathToFileURL(resolve(path)).href)
    return { ...grouped, ...named, [MODULE_PATH]: resolve(path) }
  } catch (error) {
    throw new CovercastError('usage', `Cannot load the functions in ${path}: ${messageOf(error)}`, { cause: error })
  }
}

/** From where another process can load them, if they were loaded here. */
export const moduleOf = (functions: Functions | undefined): string | undefined =>
  functions && Reflect.get(functions, MODULE_PATH)

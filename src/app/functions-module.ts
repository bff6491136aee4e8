import { access } from 'node:fs/promises'
import { resolve } from 'node:path'
import { pathToFileURL } from 'node:url'
import type { Functions } from '../cep/functions.js'
import { CovercastError } from '../protocol/errors.js'
import { fileFault } from './text-file.js'

const MODULE_PATH = Symbol('the module that these functions are from')
const TAKEN_FOR_COMMONJS = /^(?:Unexpected token 'export'|Cannot use import statement outside a module)/
const RENAME = 'Node reads it as CommonJS. Name it .mjs, or set "type": "module" in the nearest package.json'

/** The functions that a module exports, by name or in its default export. */
export async function loadFunctions(path: string | undefined): Promise<Functions | undefined> {
  if (path === undefined) return undefined
  try {
    // Import's own error would name the part of the bundle that asked.
    await access(path)
    const { default: grouped, 'module.exports': _, ...named } = await import(pathToFileURL(resolve(path)).href)
    return { ...grouped, ...named, [MODULE_PATH]: resolve(path) }
  } catch (error) {
    const reason = TAKEN_FOR_COMMONJS.test(fileFault(error)) ? RENAME : fileFault(error)
    throw new CovercastError('usage', `Cannot load the functions in ${path}: ${reason}`, { cause: error })
  }
}

/** From where another process can load them, if they were loaded here. */
export const moduleOf = (functions: Functions | undefined): string | undefined =>
  functions && Reflect.get(functions, MODULE_PATH)

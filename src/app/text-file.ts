import { readFile } from 'node:fs/promises'
import { CovercastError, messageOf } from '../protocol/errors.js'

/** A small file's text: UTF-8, or what its byte order mark says. */
export async function readTextFile(path: string): Promise<string> {
  const { decodeBuffer } = await import('encoding-sniffer')
  try {
    return decodeBuffer(await readFile(path), { defaultEncoding: 'utf-8', maxBytes: 3 })
  } catch (error) {
    throw new CovercastError('unreadable', `Cannot read ${path}: ${messageOf(error)}`, { cause: error })
  }
}

import { readFile } from 'node:fs/promises'
import { getSystemErrorMap } from 'node:util'
import { CovercastError, messageOf } from '../protocol/errors.js'

/** A small file's text: UTF-8, or what its byte order mark says. */
export async function readTextFile(path: string): Promise<string> {
  const { decodeBuffer } = await import('encoding-sniffer')
  try {
    return decodeBuffer(await readFile(path), { defaultEncoding: 'utf-8', maxBytes: 3 })
  } catch (error) {
    throw new CovercastError('unreadable', `Cannot read ${path}: ${fileFault(error)}`, { cause: error })
  }
}

/** "no such file or directory", without the code, the system call and the path that Node puts around it. */
export function fileFault(error: unknown): string {
  const { errno, syscall } = error as NodeJS.ErrnoException
  return (syscall && getSystemErrorMap().get(errno!)?.[1]) || messageOf(error)
}

import { existsSync } from 'node:fs'
import { text } from 'node:stream/consumers'
import { readTextFile } from '../app/text-file.js'

/** A small file's text, or standard input's for `-`. */
export function readSmallFile(path: string): Promise<string> {
  return path === '-' ? text(process.stdin) : readTextFile(path)
}

/** An argument that is either SQL or the name of a file of it. */
export async function sqlIn(argument: string): Promise<string> {
  const namesFile = argument === '-' || /^\S+\.sql$/i.test(argument) || existsSync(argument)
  return namesFile ? readSmallFile(argument) : argument
}

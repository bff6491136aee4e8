import { rename } from 'node:fs/promises'
import { CovercastError } from '../protocol/errors.js'
import { checked } from '../protocol/frame.js'
import { type Keyring, keyringSchema, newKeyring, rotated } from '../security/keyring.js'
import { Sealing } from '../security/sealing.js'
import { createPrivate, readPrivate } from './network/home.js'

async function readKeyring(path: string): Promise<Keyring> {
  const keyring = await readPrivate(path, keyringSchema, 'a keyring of format version 1')
  if (!keyring) throw new CovercastError('not_found', `There is no keyring at ${path}.`)
  return keyring
}

async function write(path: string, keyring: Keyring): Promise<void> {
  if (await createPrivate(path, `${JSON.stringify(keyring, null, 2)}\n`)) return
  throw new CovercastError('conflict', `${path} exists already, and a keyring is never written over.`)
}

export async function sealingFrom(path: string): Promise<Sealing> {
  return new Sealing(await readKeyring(path))
}

export function createKeyring(path: string, fields: Keyring['fields']): Promise<void> {
  return write(path, checked(newKeyring(fields), keyringSchema))
}

export async function rotateKeyring(path: string): Promise<void> {
  await write(`${path}.new`, rotated(await readKeyring(path)))
  await rename(`${path}.new`, path)
}

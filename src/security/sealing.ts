import { createCipheriv, createDecipheriv, createHmac, createSecretKey, type KeyObject, randomBytes } from 'node:crypto'
import { readStep } from '../filters/paths.js'
import { valueKey } from '../filters/values.js'
import { CovercastError } from '../protocol/errors.js'
import { type Json, parseJson, stringifyJson } from '../protocol/json.js'
import { ANY_TYPE } from '../protocol/names.js'
import { concealed, type Field, fieldReadBy } from './concealing.js'
import type { Keyring } from './keyring.js'

const CIPHER = 'aes-256-gcm'
const NONCE_BYTES = 12
const TAG_BYTES = 16
const MARK = '$sealed'
/** Each call for random bytes costs a third as much as sealing a value, however few it asks for. */
const NONCES_AT_ONCE = 256

interface Openable {
  readonly type: string
  json: string
  data: unknown
  unopened?: string[]
}

type Holder = Record<string, Json>

const isHolder = (value: unknown): value is Holder => typeof value === 'object' && value !== null
const keyOf = (secret: string): KeyObject => createSecretKey(secret, 'base64url')

/**
 * Seals chosen fields before an event leaves the client, and opens them on arrival. A sealed value is
 * `{ "$sealed": "KEY.NONCE+CIPHERTEXT+TAG", "for": [type, field], "token": … }`. `for` is authenticated with it, and
 * travels with it, so that a query's result which carries the value can be opened too.
 */
export class Sealing {
  private readonly fields = new Map<string, Field[]>()
  private readonly keys: Map<string, KeyObject>
  private readonly currentId: string
  private readonly tokenKey: KeyObject
  private nonces = Buffer.alloc(0)

  constructor({ fields, keys, tokenSecret }: Keyring) {
    for (const [type, modes] of Object.entries(fields)) {
      const listed = Object.entries(modes).map(([path, mode]) => ({
        path,
        steps: path.split('.'),
        matchable: mode === 'matchable',
      }))
      this.fields.set(type, listed)
    }
    this.keys = new Map(keys.map(({ id, secret }) => [id, keyOf(secret)]))
    this.currentId = keys.at(-1)!.id
    this.tokenKey = keyOf(tokenSecret)
  }

  seal(type: string, json: string): string {
    const fields = this.fields.get(type)
    if (!fields) return json
    const data = parseJson(json)
    for (const field of fields) {
      for (const [holder, name] of placesOf(data, field.steps))
        holder[name] = this.sealValue(type, field, holder[name]!)
    }
    return stringifyJson(data)
  }

  /** A field that should be sealed and cannot be opened is made null, lest a broker pass its own value off as the publisher's. */
  open(event: Openable): void {
    const fields = this.fields.get(event.type) ?? []
    if (fields.length === 0 && !event.json.includes(`"${MARK}"`)) return
    const data = parseJson(event.json)
    const unopened: string[] = []
    for (const { path, steps } of fields) {
      for (const [holder, name] of placesOf(data, steps)) {
        const value = this.openValue(holder[name], [event.type, path])
        holder[name] = value ?? null
        if (value === undefined) unopened.push(path)
      }
    }
    const opened = this.openWithin(data, '', unopened)
    event.json = stringifyJson(opened)
    if (event.data !== undefined) event.data = opened
    if (unopened.length > 0) event.unopened = unopened
  }

  conceal(types: readonly string[], filter: string): string {
    return concealed(filter, this.fieldsOf(types), (field, value) => this.tokenOf(field, value))
  }

  /** A sealed value differs each time, so as a key only its token will do. */
  concealKey(types: readonly string[], key: string): string {
    const lists = this.fieldsOf(types)
    const field = fieldReadBy(key, lists.flat())
    if (!field) return key
    const isMatchable = lists.every((fields) => fields.some(({ path, matchable }) => matchable && path === field.path))
    if (isMatchable && key.endsWith('.token')) return key
    if (isMatchable && key.replaceAll('"', '') === field.path) return `${key}.token`
    throw new CovercastError(
      'invalid_key',
      `"${field.path}" is sealed; it can be a key only if it is matchable in each of these types.`,
    )
  }

  /** The sealed field of the type, if any, that a column's name or an expression reads. */
  readBy(type: string, text: string): string | undefined {
    return fieldReadBy(text, this.fields.get(type) ?? [])?.path
  }

  private fieldsOf(types: readonly string[]): Field[][] {
    return types.includes(ANY_TYPE) ? [...this.fields.values(), []] : types.map((type) => this.fields.get(type) ?? [])
  }

  private tokenOf({ path }: Field, value: Json): string {
    const digest = createHmac('sha256', this.tokenKey)
      .update(JSON.stringify([path, valueKey(value)]))
      .digest()
    return digest.toString('base64url', 0, 18)
  }

  private nextNonce(): Buffer {
    const nonces = this.nonces.length > 0 ? this.nonces : randomBytes(NONCES_AT_ONCE * NONCE_BYTES)
    this.nonces = nonces.subarray(NONCE_BYTES)
    return nonces.subarray(0, NONCE_BYTES)
  }

  private sealValue(type: string, field: Field, value: Json): Json {
    const nonce = this.nextNonce()
    const label = [type, field.path]
    const cipher = createCipheriv(CIPHER, this.keys.get(this.currentId)!, nonce).setAAD(
      Buffer.from(JSON.stringify(label)),
    )
    const bytes = Buffer.concat([nonce, cipher.update(stringifyJson(value)), cipher.final(), cipher.getAuthTag()])
    const sealed = { [MARK]: `${this.currentId}.${bytes.toString('base64url')}`, for: label }
    return field.matchable ? { ...sealed, token: this.tokenOf(field, value) } : sealed
  }

  /** Undefined if the key is not here, or the value was altered or sealed for another place. */
  private openValue(sealed: unknown, label: unknown): Json | undefined {
    const text = readStep(sealed, MARK)
    const [id = '', body = ''] = typeof text === 'string' ? text.split('.') : []
    const key = this.keys.get(id)
    if (!key) return undefined
    const bytes = Buffer.from(body, 'base64url')
    try {
      const decipher = createDecipheriv(CIPHER, key, bytes.subarray(0, NONCE_BYTES), { authTagLength: TAG_BYTES })
      decipher.setAAD(Buffer.from(JSON.stringify(label))).setAuthTag(bytes.subarray(-TAG_BYTES))
      return parseJson(
        Buffer.concat([decipher.update(bytes.subarray(NONCE_BYTES, -TAG_BYTES)), decipher.final()]).toString(),
      )
    } catch {
      return undefined
    }
  }

  private openWithin(value: Json, path: string, unopened: string[]): Json {
    if (!isHolder(value)) return value
    const holder = value as Holder
    if (Object.hasOwn(holder, MARK)) {
      const opened = this.openValue(holder, holder.for)
      if (opened === undefined) unopened.push(path)
      return opened ?? value
    }
    for (const name of Object.keys(holder)) {
      if (isHolder(holder[name]))
        holder[name] = this.openWithin(holder[name], path ? `${path}.${name}` : name, unopened)
    }
    return value
  }
}

/** Each object that holds the field with a value, and the field's name. An array on the way stands for all its elements. */
function placesOf(value: Json, steps: readonly string[]): [Holder, string][] {
  if (Array.isArray(value)) return value.flatMap((element) => placesOf(element, steps))
  if (steps.length === 1) return readStep(value, steps[0]!) === null ? [] : [[value as Holder, steps[0]!]]
  // A name may hold dots itself, as a CSV header may.
  return steps.flatMap((_, at): [Holder, string][] => {
    const name = steps.slice(0, at + 1).join('.')
    const inner = readStep(value, name)
    if (inner === null) return []
    return at === steps.length - 1 ? [[value as Holder, name]] : placesOf(inner, steps.slice(at + 1))
  })
}

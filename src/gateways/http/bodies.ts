import { isUtf8 } from 'node:buffer'
import type { IncomingMessage } from 'node:http'
import { pipeline, type Readable } from 'node:stream'
import { createGunzip } from 'node:zlib'
import { jsonFault } from '../../broker-node/publishing/checks.js'
import { CovercastError, messageOf } from '../../protocol/errors.js'
import { EVENT_LIMIT_BYTES } from '../../protocol/record.js'
import type { Hold } from './holdings.js'

const BODY_LIMIT_BYTES = 32 * 1024 * 1024
const PIECE_BYTES = 64 * 1024
const NEWLINE = 10

/** Text, or why the bytes are not. */
export type Text = string | CovercastError

export function refused(reason: string): CovercastError {
  return new CovercastError('refused', reason)
}

export async function* chunksOf(request: IncomingMessage): AsyncGenerator<Buffer> {
  const encoding = request.headers['content-encoding']?.toLowerCase() ?? 'identity'
  if (encoding !== 'identity' && encoding !== 'gzip')
    throw new CovercastError('unsupported_type', 'The only content encoding is gzip.')
  const body: Readable = encoding === 'gzip' ? pipeline(request, createGunzip(), () => {}) : request
  try {
    // The socket must outlive a refusal, to carry it.
    yield* body.iterator({ destroyOnReturn: false })
  } catch (error) {
    throw new CovercastError('bad_request', `The body cannot be read: ${messageOf(error)}`)
  } finally {
    // The rest of a refused body is let go, or the connection's next request would never be read.
    request.unpipe().resume()
  }
}

export async function wholeBody(request: IncomingMessage, hold: Hold): Promise<Buffer> {
  const chunks: Buffer[] = []
  let bytes = 0
  for await (const chunk of chunksOf(request)) {
    bytes += chunk.length
    if (bytes > BODY_LIMIT_BYTES)
      throw new CovercastError(
        'too_large',
        `Only JSON Lines sent as application/x-ndjson may be over ${BODY_LIMIT_BYTES} bytes.`,
      )
    hold(chunk.length)
    chunks.push(chunk)
  }
  return Buffer.concat(chunks)
}

export function textOf(bytes: Buffer): Text {
  return isUtf8(bytes) ? bytes.toString().replace(/^\uFEFF/, '') : refused('the event is not valid UTF-8')
}

/** Where the first line is a whole value and more follows, the body cannot be one value. */
export function isJsonLines(body: Buffer): boolean {
  if (!body.includes(NEWLINE)) return false
  const text = body.toString().trim()
  const end = text.indexOf('\n')
  return end >= 0 && jsonFault(text.slice(0, end)) === undefined
}

/** So that a body which has all come is still published no faster than it is stored. */
export function* piecesOf(body: Buffer): Generator<Buffer> {
  for (let at = 0; at < body.length; at += PIECE_BYTES) yield body.subarray(at, at + PIECE_BYTES)
}

/** The lines of a body of any length, as many at a time as have come. */
export async function* linesOf(chunks: AsyncIterable<Buffer> | Iterable<Buffer>, hold?: Hold): AsyncGenerator<Text[]> {
  let begun: Buffer[] = []
  let begunBytes = 0
  let heldBytes = 0
  const keep = (bytes: Buffer): void => {
    begunBytes += bytes.length
    if (begunBytes > EVENT_LIMIT_BYTES + 1) return
    hold?.(bytes.length)
    heldBytes += bytes.length
    begun.push(bytes)
  }
  const finish = (): Text => {
    const isLong = begunBytes > EVENT_LIMIT_BYTES + 1
    const line = isLong ? refused(`it is over the limit of ${EVENT_LIMIT_BYTES} bytes`) : textOf(Buffer.concat(begun))
    begun = []
    hold?.(-heldBytes)
    begunBytes = heldBytes = 0
    return line
  }
  for await (const chunk of chunks) {
    const first = chunk.indexOf(NEWLINE)
    const last = chunk.lastIndexOf(NEWLINE)
    if (first >= 0) {
      keep(chunk.subarray(0, first))
      yield first === last ? [finish()] : [finish(), ...split(chunk.subarray(first + 1, last))]
    }
    keep(chunk.subarray(last + 1))
  }
  yield [finish()]
}

function split(bytes: Buffer): Text[] {
  if (isUtf8(bytes)) return bytes.toString().split('\n')
  return bytes
    .toString('latin1')
    .split('\n')
    .map((line) => textOf(Buffer.from(line, 'latin1')))
}

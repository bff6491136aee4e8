import { createReadStream } from 'node:fs'
import { pipeline } from 'node:stream'
import { setTimeout } from 'node:timers/promises'
import { createGunzip } from 'node:zlib'
import { DecodeStream } from 'encoding-sniffer'

/** Each read is a trip to another thread, so it is large. A chunk's rows are all in memory at once, so it is small. */
const READ_BYTES = 1024 * 1024
const CHUNK_BYTES = 64 * 1024
const SAMPLE_CHARACTERS = 256 * 1024
const QUIET_MS = 100

export type Text = AsyncGenerator<string, void>

/** The text of a file, or of standard input for `-`, unzipped if need be. */
export async function* readText(path: string, encoding: string | undefined, onBytes: (n: number) => void): Text {
  const bytes = path === '-' ? process.stdin : createReadStream(path, { highWaterMark: READ_BYTES })
  const chunks: AsyncIterableIterator<Buffer> = bytes[Symbol.asyncIterator]()
  const first = await chunks.next()
  if (first.done) return
  async function* counted(): AsyncGenerator<Buffer> {
    for (let next = first; !next.done; next = await chunks.next()) {
      for (let at = 0; at < next.value.length; at += CHUNK_BYTES) {
        const chunk = next.value.subarray(at, at + CHUNK_BYTES)
        onBytes(chunk.length)
        yield chunk
      }
    }
  }
  const zipped = first.value[0] === 0x1f && first.value[1] === 0x8b
  const decoded = new DecodeStream({ defaultEncoding: 'utf-8', userEncoding: encoding, maxBytes: 3 })
  // A failure in any stage also destroys `decoded`, which throws it below.
  pipeline([counted(), ...(zipped ? [createGunzip({ chunkSize: CHUNK_BYTES })] : []), decoded] as never[], () => {})
  try {
    yield* decoded
  } finally {
    bytes.destroy()
  }
}

/**
 * The start of a text, and the whole of it. A live stream's sample ends where it first goes quiet with `enough`
 * in hand, so that its first rows are not held back.
 */
export async function sampleOf(
  text: Text,
  enough: (sample: string) => boolean,
): Promise<{ sample: string; ended: boolean; text: Text }> {
  let sample = ''
  let ended = false
  let pending: Promise<IteratorResult<string>> | undefined
  while (!ended && sample.length < SAMPLE_CHARACTERS) {
    pending = text.next()
    const next = await (enough(sample) ? Promise.race([pending, setTimeout(QUIET_MS, null, { ref: false })]) : pending)
    if (!next) break
    pending = undefined
    if (next.done) ended = true
    else sample += next.value
  }
  async function* whole(): Text {
    yield sample
    const next = await pending
    if (next && !next.done) yield next.value
    yield* text
  }
  return { sample, ended, text: whole() }
}

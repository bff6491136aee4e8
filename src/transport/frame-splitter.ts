import { LengthPrefixedDecoder } from '@libp2p/utils'
import { decode, encodingLength } from 'uint8-varint'
import { MalformedFrameError } from '../protocol/bytes.js'
import { FRAME_LIMIT_BYTES } from '../protocol/connection.js'
import { CovercastError } from '../protocol/errors.js'
import type { Chunk } from './inbox.js'

/** Cuts a stream's bytes into its length-prefixed frames. */
export class FrameSplitter {
  private readonly decoder = new LengthPrefixedDecoder({
    // The decoder drops what is empty, so it is told to leave each frame's prefix on.
    lengthDecoder: prefixedLengthOf,
    encodingLength: () => 0,
    maxLengthLength: encodingLength(FRAME_LIMIT_BYTES),
    maxDataLength: 2 * FRAME_LIMIT_BYTES,
    maxBufferSize: 2 * FRAME_LIMIT_BYTES,
  });

  /** The frames that these chunks complete. */
  *split(chunks: readonly Chunk[]): Generator<Buffer> {
    try {
      for (const chunk of chunks) {
        for (const frame of this.decoder.decode(chunk)) {
          const bytes = frame.subarray(encodingLength(decode(frame)))
          yield Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength)
        }
      }
    } catch (error) {
      throw error instanceof CovercastError ? error : new MalformedFrameError('its length is unreadable')
    }
  }
}

function prefixedLengthOf(data: Chunk): number {
  // Any length says that more must come, and is far cheaper than the throw that `decode` would say it with.
  const bytes = data.byteLength === 0 ? 1 : decode(data)
  if (bytes > FRAME_LIMIT_BYTES) throw tooLarge(bytes)
  return encodingLength(bytes) + bytes
}

export function tooLarge(bytes: number): Error {
  return new MalformedFrameError(`it has ${bytes} bytes, and the limit is ${FRAME_LIMIT_BYTES}`)
}

// The browser's bundle takes these in place of Node's own.
export { Buffer } from 'buffer/index.js'

export function isAscii(bytes: Uint8Array): boolean {
  for (let at = 0; at < bytes.length; at++) if (bytes[at]! > 127) return false
  return true
}

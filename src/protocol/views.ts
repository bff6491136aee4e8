let lastBytes: Uint8Array | undefined
let lastView: DataView

/** A view costs as much to make as an event does to read, and the same bytes are usually asked for many times running. */
export function viewOf(bytes: Uint8Array): DataView {
  if (bytes !== lastBytes) {
    lastBytes = bytes
    lastView = new DataView(bytes.buffer, bytes.byteOffset, bytes.length)
  }
  return lastView
}

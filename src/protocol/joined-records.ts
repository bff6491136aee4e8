/** From this mean length on, a call for each record costs less than measuring them all in UTF-8. */
const LONG_CHARACTERS = 400
const LONGEST_CHARACTER_BYTES = 4

/** The records in UTF-8, one after another. Where each ends is put in `ends`. */
export function joinRecords(records: readonly (string | Buffer)[], ends: number[]): Buffer {
  let length = 0
  let isText = true
  for (let at = 0; at < records.length; at++) {
    length += records[at]!.length
    isText &&= typeof records[at] === 'string'
    ends[at] = length
  }
  if (!isText || length > LONG_CHARACTERS * records.length) return writeEach(records, ends, length)
  const bytes = Buffer.from(records.join(''))
  if (bytes.length === length) return bytes
  for (let at = 0, end = 0; at < records.length; at++) {
    end += Buffer.byteLength(records[at]!)
    ends[at] = end
  }
  return bytes
}

/** It guesses that the text is mostly ASCII, and measures the rest only if that proves wrong. */
function writeEach(records: readonly (string | Buffer)[], ends: number[], length: number): Buffer {
  let bytes = Buffer.allocUnsafe(length + (length >> 4) + LONGEST_CHARACTER_BYTES)
  let end = 0
  for (let at = 0; at < records.length; ) {
    const record = records[at]!
    const written = typeof record === 'string' ? bytes.write(record, end) : record.copy(bytes, end)
    // A write that runs out of room stops short of the character that does not fit.
    if (end + written + LONGEST_CHARACTER_BYTES <= bytes.length) {
      end += written
      ends[at++] = end
    } else {
      const needed = records.slice(at).reduce((sum, rest) => sum + Buffer.byteLength(rest), end)
      bytes = Buffer.concat([bytes.subarray(0, end)], needed + LONGEST_CHARACTER_BYTES)
    }
  }
  return bytes.subarray(0, end)
}

/** V8's search is quick up to this length. Beyond it, its worst case is the product of the two lengths. */
const LONGEST_NATIVE = 250

/** `indexOf`, in linear time whatever is sought. */
export function findText(text: string, sought: string, from = 0): number {
  if (sought.length <= LONGEST_NATIVE) return text.indexOf(sought, from)
  if (sought.length > text.length - from) return -1
  // Knuth, Morris and Pratt: borders[n] is how much is still matched when the character after the first n differs.
  const borders = new Int32Array(sought.length + 1)
  const extend = (matched: number, code: number): number => {
    let length = matched
    while (length > 0 && sought.charCodeAt(length) !== code) length = borders[length]!
    return sought.charCodeAt(length) === code ? length + 1 : 0
  }
  for (let at = 1; at < sought.length; at++) borders[at + 1] = extend(borders[at]!, sought.charCodeAt(at))
  for (let at = from, matched = 0; at < text.length; at++) {
    matched = extend(matched, text.charCodeAt(at))
    if (matched === sought.length) return at + 1 - matched
  }
  return -1
}

/** `split`, in linear time. An empty separator gives the characters. */
export function splitText(text: string, separator: string): string[] {
  if (separator === '') return [...text]
  const parts: string[] = []
  let from = 0
  for (let at = findText(text, separator); at >= 0; at = findText(text, separator, from)) {
    parts.push(text.slice(from, at))
    from = at + separator.length
  }
  parts.push(text.slice(from))
  return parts
}

/** One of the parts that `splitText` gives, counted from 1, without making the others. */
export function partOf(text: string, separator: string, part: number): string | null {
  if (separator === '' || !Number.isInteger(part) || part < 1) return splitText(text, separator)[part - 1] ?? null
  let from = 0
  for (let skipped = 1; skipped < part; skipped++) {
    const at = findText(text, separator, from)
    if (at < 0) return null
    from = at + separator.length
  }
  const end = findText(text, separator, from)
  return end < 0 ? text.slice(from) : text.slice(from, end)
}

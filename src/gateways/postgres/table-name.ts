import pg from 'pg'

const PART = String.raw`"(?:[^"]|"")+"|[A-Za-z_\P{ASCII}][\w$\P{ASCII}]*`
const NAME = new RegExp(`^(?:(${PART})\\.)?(${PART})$`, 'u')

/** A table's name, after its schema's if that is given. Text that SQL would not take for a name is one as it stands. */
export function nameParts(text: string): string[] {
  const parts = NAME.exec(text)?.slice(1)
  return parts ? parts.filter((part) => part !== undefined).map(unquoted) : [text]
}

function unquoted(part: string): string {
  return part.startsWith('"')
    ? part.slice(1, -1).replaceAll('""', '"')
    : part.replace(/[A-Z]/g, (letter) => letter.toLowerCase())
}

export const quoted = (...parts: string[]): string => parts.map(pg.escapeIdentifier).join('.')

export const quotedList = (names: readonly string[]): string => names.map((name) => quoted(name)).join(', ')

import type { ComponentChildren } from 'preact'

/** Longer text is shown plain, as colouring it would hold the page up. */
const COLOURED_CHARACTERS = 20_000

const KEYWORDS = `after alert all and as asof between by case cast clear create define desc distinct else end escape
  false for from full group having hop ilike in interval is join key left like limit match match_recognize measures not
  null on or order over partition pattern per preceding query raise range right rows select session skip table then true
  tumble union when where with within (?:millisecond|second|minute|hour|day)s?`.split(/\s+/)

const NUMBER = String.raw`(?<number>\b\d+(?:\.\d+)?(?:e[-+]?\d+)?\b)`

const GRAMMARS = {
  sql: new RegExp(
    String.raw`(?<comment>--.*)|(?<text>'[^']*'?)|"[^"]*"?|${NUMBER}|(?<keyword>(?<![.$])\b(?:${KEYWORDS.join('|')})\b)`,
    'gi',
  ),
  json: new RegExp(
    String.raw`(?<field>"(?:[^"\\]|\\.)*"(?=\s*:))|(?<text>"(?:[^"\\]|\\.)*"?)|${NUMBER}|(?<keyword>true|false|null)`,
    'gi',
  ),
}

/** Users' text becomes text nodes, and never markup. */
export function Highlighted({ text, as }: { text: string; as: keyof typeof GRAMMARS }) {
  const parts: ComponentChildren[] = []
  let done = 0
  for (const { 0: token, index, groups } of text.slice(0, COLOURED_CHARACTERS).matchAll(GRAMMARS[as])) {
    const kind = Object.keys(groups!).find((name) => groups![name] !== undefined)
    if (!kind) continue
    parts.push(text.slice(done, index), <span class={`token-${kind}`}>{token}</span>)
    done = index + token.length
  }
  return <>{[...parts, text.slice(done)]}</>
}

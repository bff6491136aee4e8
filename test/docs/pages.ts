import { readdirSync, readFileSync } from 'node:fs'
import { fileURLToPath } from 'node:url'

export const root = fileURLToPath(new URL('../../', import.meta.url))

const FENCED = /^( *)```(\w*)\n(.*?)^\1```\n/gms
const NAMED_FILE = /^(?:#|--|\/\/) \S*?([\w-]+\.(?:sql|yaml|mjs|js))\b/

/** Every page of the manual, with its fenced blocks in order. */
export const pages = ['README.md', ...readdirSync(`${root}docs`).map((name) => `docs/${name}`)]
  .filter((path) => path.endsWith('.md'))
  .map((path) => {
    const text = readFileSync(root + path, 'utf8')
    const blocks = [...text.matchAll(FENCED)].map(({ 0: whole, 2: language, 3: body, index }) => ({
      place: `${path}:${text.slice(0, index).split('\n').length}`,
      language: language || 'text',
      text: body,
      /** A block that opens with a file's name, as a comment, is that file. */
      file: body.match(NAMED_FILE)?.[1],
      /** The tables that come straight after it. */
      tables:
        text
          .slice(index + whole.length)
          .match(/^(?:\n(?:\|.*\n)+)*/)[0]
          .match(/(?:\|.*\n)+/g) ?? [],
    }))
    return { path, text, blocks }
  })

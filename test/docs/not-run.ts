import { execFileSync } from 'node:child_process'
import { existsSync, readdirSync, readFileSync } from 'node:fs'
import { expect } from 'vitest'
import { parse } from 'yaml'
import { root } from './pages.js'

const read = (path) => readFileSync(root + path, 'utf8')

/** What can be checked of a block without running it, by its language. */
export const checkWithoutRunning = {
  sh(text) {
    execFileSync('bash', ['-n'], { input: text })
    const { scripts } = JSON.parse(read('package.json'))
    for (const [, script] of text.matchAll(/npm run ([\w:]+)/g)) expect(scripts).toHaveProperty([script])
    for (const [path] of text.matchAll(/deploy\/\S+/g)) expect(existsSync(root + path), path).toBe(true)
    if (text.includes('systemctl reload')) expect(read('deploy/covercast.service')).toContain('ExecReload=')
  },
  yaml: (text) => expect(parse(text)).toBeTypeOf('object'),
  /** A grammar: each of its keywords must be one that the parser reads. */
  text(text) {
    const files = readdirSync(`${root}src`, { recursive: true }).filter((name) =>
      /(clause|call-syntax|sql\/\w+)\.ts$/.test(name),
    )
    const parser = files.map((name) => read(`src/${name}`)).join('')
    for (const [keyword] of text.matchAll(/\b[A-Z_]{2,}\b/g))
      expect(parser.includes(`'${keyword}'`), keyword).toBe(true)
  },
}

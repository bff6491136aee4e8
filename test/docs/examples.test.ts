import { expect, test } from 'vitest'
import { testExamples } from './examples.js'
import { pages } from './pages.js'
import { scenes } from './scenes.js'

testExamples()

test.each(pages)('every fence of $path is found, and every scene has its block', ({ path, text, blocks }) => {
  expect(text.match(/^\s*(?:```|~~~)/gm) ?? []).toHaveLength(2 * blocks.length)
  for (const excerpt of Object.keys(scenes[path] ?? {})) {
    expect(
      blocks.filter((block) => block.text.includes(excerpt)),
      excerpt,
    ).toHaveLength(1)
  }
})

// Lets Node load TypeScript as it stands. tsx would too, but it renames each closure as it is made, which is slow.
import { existsSync, readFileSync } from 'node:fs'
import { fileURLToPath } from 'node:url'
import { transform } from 'esbuild'

export function resolve(specifier, context, next) {
  const source = specifier.replace(/^(\..*)\.js$/, '$1.ts')
  return next(source !== specifier && existsSync(new URL(source, context.parentURL)) ? source : specifier, context)
}

export async function load(url, context, next) {
  if (!/^file:.*\.ts(?:\?|$)/.test(url)) return next(url, context)
  const sourcefile = fileURLToPath(url)
  const options = { sourcefile, loader: 'ts', target: 'node20', sourcemap: 'inline', sourcesContent: false }
  const { code } = await transform(readFileSync(sourcefile), options)
  return { format: 'module', source: code, shortCircuit: true }
}

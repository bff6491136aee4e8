// Makes all that runs in dist/, with the licences of the packages that go into it. tsc adds the declarations.
import { readFileSync, rmSync, writeFileSync } from 'node:fs'
import { build } from 'esbuild'
import { noticesFor } from './licence-notices.js'

const NOTICES = 'dist/THIRD-PARTY-NOTICES.txt'
const STAND_INS = './src/browser/node-stand-ins.ts'
const BANNER = `/*! Includes other packages. Their licences are in covercast/${NOTICES} */`
/** For the CommonJS packages in a bundle, which require Node's own modules. */
const REQUIRE =
  "import { createRequire as requireFrom } from 'node:module'; const require = requireFrom(import.meta.url);"

/** Most commands load these, or they use one that is here. The other dependencies load when needed, as installed. */
const BUNDLED = [
  '@chainsafe/libp2p-noise',
  'commander',
  'fastest-levenshtein',
  'fastify-type-provider-zod',
  'it-pipe',
  'libp2p',
  'lossless-json',
  'luxon',
  're2js',
  'sorted-btree',
  'zod',
]
const { dependencies } = JSON.parse(readFileSync('package.json', 'utf8'))

const bundles = [
  {
    // The worker lies beside the code that starts it.
    entryPoints: {
      index: 'src/index.ts',
      'cli/main': 'src/cli/main.ts',
      'chunks/worker-main': 'src/app/cores/worker-main.ts',
    },
    outdir: 'dist/src',
    chunkNames: 'chunks/[name]-[hash]',
    splitting: true,
    platform: 'node',
    target: 'node20',
    external: Object.keys(dependencies).filter((name) => !BUNDLED.includes(name)),
    banner: { js: `${BANNER}\n${REQUIRE}` },
  },
  { entryPoints: ['examples/*.ts'], outdir: 'dist/examples', bundle: false, target: 'node20', banner: {} },
  {
    entryPoints: ['main.tsx', 'main.css', 'index.html', 'icon.svg'].map((name) => `src/console/page/${name}`),
    outdir: 'dist/console',
    target: 'es2023',
    minify: true,
    loader: { '.html': 'copy', '.svg': 'copy' },
  },
  {
    entryPoints: ['src/browser/index.ts'],
    outfile: 'dist/browser/covercast.js',
    target: 'es2023',
    minify: true,
    keepNames: true,
    inject: [STAND_INS],
    alias: { 'node:buffer': STAND_INS },
    define: { 'process.nextTick': 'queueMicrotask', setImmediate: 'setTimeout' },
  },
]

const common = { bundle: true, format: 'esm', metafile: true, logLevel: 'warning', banner: { js: BANNER, css: BANNER } }
rmSync('dist', { recursive: true, force: true })
const results = await Promise.all(bundles.map((bundle) => build({ ...common, ...bundle })))
const included = results
  .flatMap(({ metafile }) => Object.values(metafile.outputs))
  .flatMap(({ inputs }) => Object.keys(inputs).filter((path) => inputs[path].bytesInOutput > 0))
writeFileSync(NOTICES, noticesFor(included))

// Bundles libp2p, the console and the browser's client into dist/, with the licences of the packages that go into them.
import { writeFileSync } from 'node:fs'
import { build } from 'esbuild'
import { noticesFor } from './licence-notices.js'

const NOTICES = 'dist/THIRD-PARTY-NOTICES.txt'
const STAND_INS = './src/browser/node-stand-ins.ts'

const bundles = [
  {
    entryPoints: ['src/transport/libp2p-transport.ts'],
    outdir: 'dist/src/transport',
    platform: 'node',
    target: 'node20',
    external: ['../protocol/*', 'ws', 'https-proxy-agent', 'proxy-from-env'],
  },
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

const banner = `/*! Includes other packages. Their licences are in covercast/${NOTICES} */`
const common = { bundle: true, format: 'esm', metafile: true, logLevel: 'warning', banner: { js: banner, css: banner } }
const results = await Promise.all(bundles.map((bundle) => build({ ...common, ...bundle })))
const included = results
  .flatMap(({ metafile }) => Object.values(metafile.outputs))
  .flatMap(({ inputs }) => Object.keys(inputs).filter((path) => inputs[path].bytesInOutput > 0))
writeFileSync(NOTICES, noticesFor(included))

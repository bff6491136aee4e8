import { existsSync } from 'node:fs'
import { delimiter, join } from 'node:path'

export const chromiumPath =
  process.env.CHROMIUM ??
  (process.env.PATH ?? '')
    .split(delimiter)
    .map((folder) => join(folder, 'chromium'))
    .find(existsSync)

export const NO_CHROMIUM = 'there is no chromium on the PATH, and CHROMIUM is not set'

export async function launch() {
  const { chromium } = await import('playwright-core')
  const args = ['--disable-gpu', '--disable-quic', '--disable-background-networking', '--disable-component-update']
  // No name but loopback's resolves, so the browser reaches nothing that the test has not started.
  args.push('--no-proxy-server', '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1')
  return chromium.launch({ executablePath: chromiumPath, args })
}

import { once } from 'node:events'

const CLEAR_LINE = '\r\u001b[K'
const PROGRESS_EVERY_MS = 100
let progressShown = false
let progressAtMs = 0

/** Writes data to standard output, and waits if its reader is behind. */
export async function write(text: string | Uint8Array): Promise<void> {
  clearProgress()
  if (text.length > 0 && !process.stdout.write(text)) await once(process.stdout, 'drain')
}

/** Tells the user something, on standard error. */
export function say(message: string): void {
  clearProgress()
  process.stderr.write(`${harmless(message)}\n`)
}

/** Text in which no control character but the line feed is left to steer a terminal. */
export function harmless(text: string): string {
  return text.replace(/[^\P{Cc}\n]/gu, (control) => `\\u${control.charCodeAt(0).toString(16).padStart(4, '0')}`)
}

export function counted(count: number, noun: string): string {
  return `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`
}

/** Keeps one line of progress up to date, if standard error is a terminal. */
export function showProgress(describe: () => string): void {
  if (!process.stderr.isTTY || performance.now() - progressAtMs < PROGRESS_EVERY_MS) return
  progressAtMs = performance.now()
  progressShown = true
  process.stderr.write(CLEAR_LINE + harmless(describe()).slice(0, (process.stderr.columns || 80) - 1))
}

export function clearProgress(): void {
  if (progressShown) process.stderr.write(CLEAR_LINE)
  progressShown = false
}

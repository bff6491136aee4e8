import { constants } from 'node:os'

let graceful: AbortController | undefined

/** SIGINT and SIGTERM end the command at once, unless it has asked for `stopRequested`. A second one always does. */
export function handleSignals(): void {
  for (const name of ['SIGINT', 'SIGTERM'] as const) {
    process.on(name, () => {
      if (graceful && !graceful.signal.aborted) graceful.abort()
      else process.exit(128 + constants.signals[name])
    })
  }
}

/** Aborts when the user asks the command to stop, which is then the command's to do. */
export function stopRequested(): AbortSignal {
  graceful ??= new AbortController()
  return graceful.signal
}

export function aborted(signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => (signal.aborted ? resolve() : signal.addEventListener('abort', () => resolve())))
}

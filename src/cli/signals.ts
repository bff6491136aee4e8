import { constants } from 'node:os'

let graceful: AbortController | undefined

/**
 * Aborts at SIGINT or SIGTERM, and stopping is then the command's to do. A second one ends it at once, as the first does
 * a command that has not called this, however busy it is.
 */
export function stopRequested(): AbortSignal {
  if (graceful) return graceful.signal
  const controller = new AbortController()
  for (const name of ['SIGINT', 'SIGTERM'] as const) {
    process.on(name, () => {
      if (controller.signal.aborted) process.exit(128 + constants.signals[name])
      controller.abort()
    })
  }
  graceful = controller
  return controller.signal
}

export function aborted(signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => (signal.aborted ? resolve() : signal.addEventListener('abort', () => resolve())))
}

import type { Progress } from '../../../protocol/link-messages.js'
import type { Router } from '../../../routing/router.js'
import type { InputLog } from './input-log.js'
import type { Intake } from './intake.js'

const PAUSES_MS = [0, 1, 1, 2, 2, 4, 8, 16, 32, 64, 125, 250]

type Askers = Map<InputLog, { intake: Intake; wake: () => void }>

/**
 * Asks logs how far they have got, only while some query waits for them. Queries that wait for the same log share each
 * question, and one that keeps having to be asked again is asked less and less often.
 */
export class ProgressAsker {
  private readonly questions = new Map<string, Askers>()
  private readonly cancels = new Set<() => void>()

  constructor(private readonly router: Router) {}

  /** `wake` is called after the answer. */
  ask(intake: Intake, log: InputLog, wake: () => void): void {
    if (log.isBeingAsked) return
    const pauseMs = PAUSES_MS[Math.min(log.timesAsked++, PAUSES_MS.length - 1)]!
    const key = JSON.stringify([log.name, intake.types, pauseMs])
    let askers = this.questions.get(key)
    if (!askers) {
      askers = new Map()
      this.questions.set(key, askers)
      this.schedule(pauseMs, () => void this.put(key, log.name, intake.types))
    }
    log.isBeingAsked = true
    askers.set(log, { intake, wake })
  }

  close(): void {
    for (const cancel of this.cancels) cancel()
  }

  private schedule(pauseMs: number, task: () => void): void {
    const { clock } = this.router
    if (pauseMs === 0) {
      clock.soon(task)
      return
    }
    const cancel = clock.after(pauseMs, () => {
      this.cancels.delete(cancel)
      task()
    })
    this.cancels.add(cancel)
  }

  private async put(key: string, name: string, types: readonly string[]): Promise<void> {
    const askers = this.questions.get(key)!
    this.questions.delete(key)
    const { reader, taps } = this.router
    // A log that cannot be asked makes no progress, and its askers come to treat it as cut off.
    const answer: Progress | undefined = await reader.progress(taps.tapOf(name), types).catch(() => undefined)
    for (const [log, { intake, wake }] of askers) {
      log.isBeingAsked = false
      if (answer) intake.heard(log, answer)
      wake()
    }
  }
}

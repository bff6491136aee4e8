const TICK_MS = 500
const SILENCE_LIMIT_MS = 4000
/** How long a caller may take to prove its identity and open its stream, behind thousands of others. */
export const GREETING_TIMEOUT_MS = 30_000

/** This process's dials in progress, by address. Each client has its own transport, so this cannot live in one. */
const crowds = new Map<string, { dials: number; answers: number }>()

/**
 * Aborts a dial that gets no answer. A broker greets callers in turn, so an answer to any dial in this process shows
 * that it is busy and not dead. Time is counted in ticks, so that a stall of this process is not held against it.
 */
export class DialWatch extends AbortController {
  private readonly address: string
  private readonly crowd: { dials: number; answers: number }
  private readonly timer: NodeJS.Timeout
  private answersSeen: number
  private silentMs = 0
  private totalMs = 0

  constructor(address: string) {
    super()
    this.address = address
    this.crowd = crowds.get(address) ?? { dials: 0, answers: 0 }
    crowds.set(address, this.crowd)
    this.crowd.dials++
    this.answersSeen = this.crowd.answers
    this.timer = setInterval(() => this.tick(), TICK_MS)
  }

  answered(): void {
    this.crowd.answers++
  }

  end(): void {
    clearInterval(this.timer)
    if (--this.crowd.dials === 0) crowds.delete(this.address)
  }

  private tick(): void {
    this.silentMs = this.answersSeen === this.crowd.answers ? this.silentMs + TICK_MS : 0
    this.answersSeen = this.crowd.answers
    this.totalMs += TICK_MS
    if (this.silentMs >= SILENCE_LIMIT_MS || this.totalMs >= GREETING_TIMEOUT_MS) {
      this.abort(new Error(`no answer in ${Math.round(this.totalMs / 1000)} s`))
    }
  }
}

const MOST_QUESTIONS = 32
const QUESTIONS_PER_RESULT = 8
/** A little under the lease that backs a log's watermark, so that each answer is fresh. */
const REFILL_MS = 800

/**
 * How often a query may ask other brokers for progress. One that gives results, or whose events come seldom, asks at
 * once. One that reads a steady stream and gives nothing would otherwise send more across links than its events do.
 */
export class QuestionBudget {
  private questions = MOST_QUESTIONS
  private refills = -Infinity
  private rowsOut = 0

  /** When it may next ask. All budgets are refilled at the same moments, so that the queries which wait share one question. */
  nextAtMs(nowMs: number, rowsOut: number): number {
    const refills = Math.floor(nowMs / REFILL_MS)
    const earned = refills - this.refills + (rowsOut - this.rowsOut) * QUESTIONS_PER_RESULT
    this.questions = Math.min(this.questions + earned, MOST_QUESTIONS)
    this.refills = refills
    this.rowsOut = rowsOut
    return this.questions > 0 ? nowMs : (refills + 1) * REFILL_MS
  }

  spend(): void {
    this.questions--
  }
}

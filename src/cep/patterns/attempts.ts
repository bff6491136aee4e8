import type { Attempt } from './run.js'

/** The attempts that may still give a result, oldest first. */
export class Attempts {
  oldest: Attempt | undefined
  newest: Attempt | undefined

  append(attempt: Attempt): void {
    attempt.older = this.newest
    if (this.newest === undefined) this.oldest = attempt
    else this.newest.newer = attempt
    this.newest = attempt
  }

  remove(attempt: Attempt): void {
    const { older, newer } = attempt
    if (older === undefined) this.oldest = newer
    else older.newer = newer
    if (newer === undefined) this.newest = older
    else newer.older = older
    attempt.older = undefined
    attempt.newer = undefined
  }
}

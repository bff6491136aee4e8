import { Queue } from '../protocol/queue.js'

const STEPS_PER_SLICE = 2000

/** Long jobs, such as removing a departed client's million filters, done in slices between other work. */
export class Chores {
  private readonly jobs = new Queue<Iterator<unknown>>()

  add(job: Iterator<unknown>): void {
    this.jobs.push(job)
  }

  /** True if more remains. */
  work(): boolean {
    for (let step = 0; step < STEPS_PER_SLICE && this.jobs.length > 0; step++) {
      if (this.jobs.first!.next().done) this.jobs.shift()
    }
    return this.jobs.length > 0
  }
}

/** Runs tasks one at a time, in the order of the calls. One that fails does not hold up the next. */
export class Turns {
  private last: Promise<unknown> = Promise.resolve()

  take<Value>(task: () => Promise<Value>): Promise<Value> {
    const done = this.last.then(task)
    this.last = done.catch(() => {})
    return done
  }

  /** Resolves once every task so far has ended. */
  settled(): Promise<unknown> {
    return this.last
  }
}

/** Work that stops after each small step. */
export type Task = Iterator<unknown>

/** Takes up to `steps` steps of a task, and says whether it ended. */
export function finishes(task: Task, steps: number): boolean {
  for (let step = 0; step < steps; step++) if (task.next().done) return true
  return false
}

/** A change does this much of its work at once, which for most changes is all of it. */
export const STEPS_AT_ONCE = 24

/** Work left for later. The newest goes first, so that what a long task spawns does not pile up. */
export class Backlog {
  private readonly tasks: Task[] = []
  private readonly afterwards: (() => void)[] = []

  defer(task: Task): void {
    this.tasks.push(task)
  }

  /** Takes `step` once no task is left. */
  deferToEnd(step: () => void): void {
    this.afterwards.push(step)
  }

  /** Says whether more remains. */
  work(steps: number): boolean {
    for (let step = 0; step < steps && !this.isEmpty; step++) {
      const at = this.tasks.length - 1
      if (at < 0) this.afterwards.pop()!()
      else if (this.tasks[at]!.next().done) this.tasks.splice(at, 1)
    }
    return !this.isEmpty
  }

  private get isEmpty(): boolean {
    return this.tasks.length + this.afterwards.length === 0
  }
}

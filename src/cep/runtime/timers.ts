export interface Timer {
  /** When it fires; Infinity while it is not set. */
  due: number
  /** Its place in the heap, or -1. */
  slot: number
  /** Orders timers that are due together, so that every run fires them alike. */
  readonly serial: number
}

const isBefore = (a: Timer, b: Timer): boolean => a.due < b.due || (a.due === b.due && a.serial < b.serial)

/** A binary heap whose members know their place, so that moving one leaves nothing behind. */
export class Timers<T extends Timer> {
  private readonly heap: T[] = []

  get first(): T | undefined {
    return this.heap[0]
  }

  get firstDue(): number {
    return this.heap.length > 0 ? this.heap[0]!.due : Infinity
  }

  /** Those that are due by then, in no order. */
  dueBy(limit: number, slot = 0): T[] {
    const timer = this.heap[slot]
    if (!timer || timer.due > limit) return []
    return [timer, ...this.dueBy(limit, 2 * slot + 1), ...this.dueBy(limit, 2 * slot + 2)]
  }

  set(timer: T, due: number): void {
    if (due === timer.due) return
    timer.due = due
    if (due !== Infinity) {
      this.settle(timer, timer.slot < 0 ? this.heap.push(timer) - 1 : timer.slot)
      return
    }
    const last = this.heap.pop()!
    if (last !== timer) this.settle(last, timer.slot)
    timer.slot = -1
  }

  private settle(timer: T, from: number): void {
    const { heap } = this
    let slot = from
    while (slot > 0 && isBefore(timer, heap[(slot - 1) >> 1]!)) slot = this.move((slot - 1) >> 1, slot)
    for (let child = 2 * slot + 1; child < heap.length; child = 2 * slot + 1) {
      if (child + 1 < heap.length && isBefore(heap[child + 1]!, heap[child]!)) child++
      if (!isBefore(heap[child]!, timer)) break
      slot = this.move(child, slot)
    }
    heap[slot] = timer
    timer.slot = slot
  }

  private move(from: number, to: number): number {
    const timer = this.heap[from]!
    this.heap[to] = timer
    timer.slot = to
    return from
  }
}

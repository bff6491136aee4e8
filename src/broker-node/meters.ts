/** Reasons come from a fixed set, but a broker that relays a failure could make them up. */
const LABELS_LIMIT = 64

/** Counts by a reason or a kind. */
export class Tally extends Map<string, number> {
  add(label: string, count = 1): void {
    const kept = this.has(label) || this.size < LABELS_LIMIT ? label : 'other'
    this.set(kept, (this.get(kept) ?? 0) + count)
  }
}

const BOUNDS_MS = [0.1, 0.25, 0.5, 1, 2.5, 5, 10, 25, 50, 100, 250, 500, 1000, 2500, 10_000, Number.POSITIVE_INFINITY]

/** A histogram to which a whole batch is added at once. */
export class Latencies {
  readonly buckets = BOUNDS_MS.map((boundMs) => ({ boundMs, events: 0 }))
  sumMs = 0

  add(ms: number, events: number): void {
    this.buckets.find(({ boundMs }) => ms <= boundMs)!.events += events
    this.sumMs += ms * events
  }
}

/** What a broker has done since it started. These are plain numbers, added to once for a batch and never for an event. */
export class Meters {
  eventsStored = 0
  eventsRepeated = 0
  eventsDelivered = 0
  deadLetters = 0
  queryRowsIn = 0
  queryRowsOut = 0
  readonly publishLatencies = new Latencies()
  readonly deliveryLatencies = new Latencies()
  readonly refusals = {
    connect: new Tally(),
    publish: new Tally(),
    subscribe: new Tally(),
    request: new Tally(),
    http: new Tally(),
    mqtt: new Tally(),
  }
  readonly grantRefusals = new Tally()
  readonly rejectedRows = new Tally()
  readonly gaps = new Tally()
}

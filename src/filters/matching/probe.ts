import type { Envelope } from '../../protocol/envelope.js'

/** One event on its way through the index. An index reuses one probe, so matching allocates nothing. */
export class Probe {
  data: unknown = undefined
  envelope: Envelope | undefined = undefined
  /** New for each event, so that an axis knows whether it has read this one yet. */
  stamp = 0
  /** The filters that matched are the first `count` of these. */
  readonly found: (Slot | undefined)[] = []
  count = 0
}

/** A part of the index. It adds to the probe those of its filters that match the event. */
export interface Slot {
  collect(probe: Probe): void
}

/** What filters and queries see of an event beside its data: `$type`, `$subject`, `$source`, `$id` and `$time`. */
export interface Envelope {
  readonly type?: string
  readonly subject?: string
  readonly source?: string
  readonly id?: string
  /** Milliseconds since the epoch. */
  readonly timeMs?: number
}

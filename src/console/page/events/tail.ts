import { createParser, type EventSourceMessage } from 'eventsource-parser'
import type { RecentEvent } from '../../../protocol/inspection.js'
import { ApiError, api, send } from '../api.js'

const KEPT_EVENTS = 10_000
const KEPT_CHARACTERS = 16 * 1024 * 1024
/** A stream that gives more than a round's worth in a round's time is sampled. */
const ROUND_EVENTS = 300
const ROUND_CHARACTERS = 1024 * 1024
const ROUND_MS = 1000
const SAMPLE_EVERY_MS = 2000
const RECALLED_EVENTS = 1000
const DATA_FIELD = ',"data":'

export interface TailEvent extends RecentEvent {
  /** Its place in the tail. */
  serial: number
  /** Events that came just before it were left out. */
  followsSkip: boolean
}

/** With its time, as a broker in memory counts positions from 1 again after a restart. */
const identityOf = ({ source, position, timeMs }: RecentEvent) => `${position} ${Math.floor(timeMs)} ${source}`

/**
 * The last events that match a filter, and then the live ones. It reads the stream in rounds. After a slow round it
 * goes on from its cursor and misses nothing; after a fast one it lets go of the subscription until the next is due,
 * so that the broker never sends it a flood.
 */
export class Tail {
  events: TailEvent[] = []
  state: 'starting' | 'live' | 'sampling' = 'starting'
  error: ApiError | undefined
  /** Counts changes, so that the page draws only when there has been one. */
  version = 0
  private characters = 0
  private serial = 0
  private hasSkipped = false
  /** The stream has been interrupted, or has yet to begin, so the logs are asked what came meanwhile. */
  private mustRecall = true
  /** What came from the logs, and may come live too. */
  private recalled = new Set<string>()

  constructor(
    private readonly type: string,
    private readonly filter: string,
  ) {}

  async follow(signal: AbortSignal): Promise<void> {
    let cursor: string | undefined
    this.mustRecall = true
    while (!signal.aborted) {
      let dueMs = performance.now() + ROUND_MS
      try {
        const round = await this.round(cursor, signal)
        if (signal.aborted) break
        const isFlood = round.isFull && performance.now() < dueMs
        cursor = round.isFull && !isFlood ? round.cursor : undefined
        this.mustRecall = !round.isFull
        this.hasSkipped ||= isFlood
        if (isFlood) dueMs += SAMPLE_EVERY_MS - ROUND_MS
        if (round.isFull) this.state = isFlood ? 'sampling' : 'live'
      } catch (error) {
        if (signal.aborted) break
        this.error = error instanceof ApiError ? error : new ApiError('offline', 'The broker is not answering.')
        this.version++
        if (this.error.code === 'forbidden') return
        cursor = undefined
        this.mustRecall = true
      }
      await new Promise((resolve) => setTimeout(resolve, dueMs - performance.now()))
    }
  }

  private async round(cursor: string | undefined, signal: AbortSignal): Promise<{ cursor?: string; isFull: boolean }> {
    const query = new URLSearchParams({ filter: this.filter, envelope: '1', limit: `${ROUND_EVENTS}` })
    const headers: HeadersInit = cursor ? { 'last-event-id': cursor } : {}
    const response = await send(`v1/events/${encodeURIComponent(this.type)}?${query}`, { headers, signal })
    const reader = response.body!.pipeThrough(new TextDecoderStream()).getReader()
    // Only once the subscription is live, so that nothing falls between the two.
    if (this.mustRecall) await this.recall()
    this.error = undefined
    this.version++
    const calming = setTimeout(() => this.calm(), ROUND_MS)
    let events = 0
    let characters = 0
    const parser = createParser({
      onEvent: (message) => {
        cursor = message.id ?? cursor
        events++
        characters += message.data.length
        this.receive(message)
      },
    })
    try {
      while (characters < ROUND_CHARACTERS) {
        const { value, done } = await reader.read()
        if (done) break
        parser.feed(value)
      }
    } finally {
      clearTimeout(calming)
      reader.cancel().catch(() => {})
    }
    return { cursor, isFull: events >= ROUND_EVENTS || characters >= ROUND_CHARACTERS }
  }

  private calm(): void {
    this.state = 'live'
    this.version++
  }

  private async recall(): Promise<void> {
    const recent = await api.recent({ types: [this.type], filter: this.filter, limit: RECALLED_EVENTS })
    const known = new Set(this.events.map(identityOf))
    const news = recent.slice(recent.findLastIndex((event) => known.has(identityOf(event))) + 1)
    this.hasSkipped = news.length === recent.length
    for (const event of news) this.add(event)
    this.recalled = new Set(recent.map(identityOf))
    this.state = 'live'
  }

  private receive({ event: kind, data: text }: EventSourceMessage): void {
    if (kind === 'failure') {
      const { code, message } = JSON.parse(text)
      throw new ApiError(code, message)
    }
    if (kind === 'gap') {
      this.hasSkipped = true
      return
    }
    // The data is cut out and not parsed, so that it is shown as it was published.
    const dataAt = text.indexOf(DATA_FIELD)
    const { type, subject, id, time, source, position } = JSON.parse(`${text.slice(0, dataAt)}}`)
    const json = text.slice(dataAt + DATA_FIELD.length, -1)
    const event = { type, subject, id, source, position, timeMs: Date.parse(time), json }
    if (!this.recalled.has(identityOf(event))) this.add(event)
  }

  private add(event: RecentEvent): void {
    this.events.push({ ...event, serial: this.serial++, followsSkip: this.hasSkipped && this.events.length > 0 })
    this.hasSkipped = false
    this.characters += event.json.length
    while (this.events.length > KEPT_EVENTS || this.characters > KEPT_CHARACTERS) {
      this.characters -= this.events.shift()!.json.length
    }
    this.version++
  }
}

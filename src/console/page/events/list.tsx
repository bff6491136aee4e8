import { Component } from 'preact'
import { useState } from 'preact/hooks'
import { clipped, dateAndTime, timeOfDay } from '../format.js'
import { Highlighted } from '../parts/highlight.js'
import type { TailEvent } from './tail.js'

const LISTED_EVENTS = 100
const LINE_CHARACTERS = 240
const OPENED_CHARACTERS = 100_000

interface ListProps {
  events: readonly TailEvent[]
  /** An event has been opened to be read. */
  onOpen(): void
}

export function EventList({ events, onOpen }: ListProps) {
  return (
    <div class="events">
      <div class="event-line titles" aria-hidden="true">
        <span>Time</span>
        <span>Type</span>
        <span>Source</span>
        <span>Data</span>
      </div>
      {events
        .slice(-LISTED_EVENTS)
        .reverse()
        .map((event) => (
          <UnchangingLine key={event.serial} event={event} onOpen={onOpen} />
        ))}
    </div>
  )
}

type LineProps = Pick<ListProps, 'onOpen'> & { event: TailEvent }

/** An event never changes, so its line is drawn once. */
class UnchangingLine extends Component<LineProps> {
  override shouldComponentUpdate = () => false
  override render = () => <Line {...this.props} />
}

function Line({ event, onOpen }: LineProps) {
  const [isOpen, setOpen] = useState(false)
  const toggle = () => {
    setOpen(!isOpen)
    if (!isOpen) onOpen()
  }
  return (
    <div class="event">
      <button type="button" class="event-line plain" aria-expanded={isOpen} onClick={toggle}>
        <time class="quiet">{timeOfDay(event.timeMs)}</time>
        <span>{event.type}</span>
        <span class="quiet">{event.source}</span>
        <code>
          <Highlighted text={clipped(event.json, LINE_CHARACTERS)} as="json" />
        </code>
      </button>
      {isOpen && <Whole event={event} />}
      {event.followsSkip && <p class="skip">some events skipped</p>}
    </div>
  )
}

function Whole({ event: { type, subject, id, timeMs, source, position, json } }: { event: TailEvent }) {
  const envelope = { type, subject, id, time: dateAndTime(timeMs), source, position }
  return (
    <div class="whole">
      <dl>
        {Object.entries(envelope).map(
          ([name, value]) =>
            value !== undefined && (
              <div key={name}>
                <dt class="quiet">{name}</dt>
                <dd>{value}</dd>
              </div>
            ),
        )}
      </dl>
      <pre>
        <Highlighted text={clipped(json, OPENED_CHARACTERS)} as="json" />
      </pre>
    </div>
  )
}

import { useEffect, useMemo, useState } from 'preact/hooks'
import { api } from '../api.js'
import { useLoaded, useVisible } from '../loading.js'
import { linkTo, type ViewProps } from '../location.js'
import { CodeBox, TYPING_MS } from '../parts/code-box.js'
import { Icon } from '../parts/icon.js'
import { Card, Choice, Failure, Heading, Pill } from '../parts/layout.js'
import { Chart } from './chart.js'
import { EventList } from './list.js'
import { Tail } from './tail.js'

/** However fast events come, the page is drawn no more often than this. */
const DRAW_MS = 250
const TYPE_NAMES = new Map([['*', 'every type']])

export function EventsView({ choices }: ViewProps) {
  const type = choices.get('type') ?? '*'
  const [text, setText] = useState('')
  const [filter, setFilter] = useState('')
  const types = useLoaded(api.types, [], { everyMs: 5000 })
  const check = async () => ({ text, marks: await api.marks([type], text) })
  const { value: checked } = useLoaded(check, [text, type], { afterMs: TYPING_MS })
  // While the text is not a filter, the last that was stays in force.
  useEffect(() => {
    if (checked?.marks.every(({ severity }) => severity !== 'error')) setFilter(checked.text)
  }, [checked])
  const choose = (chosen: string) => location.assign(linkTo('events', { type: chosen }))
  return (
    <>
      <Heading title="Events" about="The latest events from every broker, and then each as it comes." />
      <div class="filter-bar">
        <Choice
          label="Type"
          value={type}
          options={['*', ...(types.value ?? [])]}
          names={TYPE_NAMES}
          onChoose={choose}
        />
        <CodeBox
          label="Filter"
          placeholder="Filter, such as  symbol = 'IBM' AND price > 180"
          text={text}
          checked={checked}
          onInput={setText}
        />
      </div>
      <Stream key={type} type={type} filter={filter} />
    </>
  )
}

function useTail(type: string, filter: string, isPaused: boolean) {
  const tail = useMemo(() => new Tail(type, filter), [type, filter])
  const isRunning = useVisible() && !isPaused
  const [version, setVersion] = useState(0)
  useEffect(() => {
    if (!isRunning) return
    const stopping = new AbortController()
    void tail.follow(stopping.signal)
    const drawing = setInterval(() => setVersion(tail.version), DRAW_MS)
    return () => {
      stopping.abort()
      clearInterval(drawing)
    }
  }, [tail, isRunning])
  return useMemo(() => ({ events: [...tail.events], state: tail.state, error: tail.error }), [tail, version])
}

function Stream({ type, filter }: { type: string; filter: string }) {
  const [pausedOn, setPausedOn] = useState<string>()
  const isPaused = pausedOn === filter
  const { events, state, error } = useTail(type, filter, isPaused)
  const controls = (
    <>
      {state === 'sampling' && !isPaused && (
        <span class="quiet small">Too fast to show whole. Narrow the filter to see every event.</span>
      )}
      {!error && (
        <Pill tone={isPaused || state === 'starting' ? 'plain' : state === 'live' ? 'good' : 'warn'}>
          {isPaused ? 'paused' : state}
        </Pill>
      )}
      <button type="button" onClick={() => setPausedOn(isPaused ? undefined : filter)}>
        <Icon name={isPaused ? 'play' : 'pause'} />
        {isPaused ? 'Resume' : 'Pause'}
      </button>
    </>
  )
  return (
    <>
      <Failure error={error} />
      <Chart events={events} />
      <Card title="Live tail" aside={controls}>
        {events.length > 0 ? (
          <EventList key={filter} events={events} onOpen={() => setPausedOn(filter)} />
        ) : (
          <p class="empty">{state === 'starting' && !error ? 'Loading…' : 'Nothing has matched yet.'}</p>
        )}
      </Card>
    </>
  )
}

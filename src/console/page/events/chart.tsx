import { useEffect, useMemo, useRef, useState } from 'preact/hooks'
import Plot from 'uplot'
import { clipped, count, dateAndTime, timeOfDay } from '../format.js'
import { Card, Choice } from '../parts/layout.js'
import { useSize } from '../parts/size.js'
import { chartable, SERIES_LIMIT, type Series, seriesOf } from './series.js'
import type { TailEvent } from './tail.js'

const HEIGHT = 190
/** These stand out in both themes, as a canvas cannot follow the style sheet. */
const COLOURS = ['#14a394', '#6c7ff2', '#e08a1e', '#e0558f', '#3b9fe0', '#8fae2b', '#a868dd', '#8a94a3']
const AXIS: Plot.Axis = {
  stroke: '#7d8794',
  font: '11px Inter, system-ui, sans-serif',
  grid: { stroke: '#7d879426', width: 1 },
  ticks: { show: false },
}
const axisNumber = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 6 })

export function Chart({ events }: { events: readonly TailEvent[] }) {
  const [chosen, setChosen] = useState<string>()
  const [splitBy, setSplitBy] = useState('')
  const { numbers, labels } = useMemo(() => chartable(events), [events])
  // The first guess is kept, so that the chart does not change its subject as other events come.
  if (chosen === undefined && numbers.length > 0) setChosen(numbers[0])
  const series = useMemo(() => seriesOf(events, chosen ?? '', splitBy), [events, chosen, splitBy])
  const choices = chosen !== undefined && (
    <>
      {series.omitted > 0 && (
        <span class="quiet small">
          The first {SERIES_LIMIT} of {count(SERIES_LIMIT + series.omitted)} lines
        </span>
      )}
      <Choice label="Field" value={chosen} options={numbers} onChoose={setChosen} />
      <Choice
        label="Split by"
        value={splitBy}
        options={['', ...labels, ...numbers]}
        names={new Map([['', 'nothing']])}
        onChoose={setSplitBy}
      />
    </>
  )
  return (
    <Card title="Chart" aside={choices}>
      {series.names.length > 0 ? <Lines series={series} /> : <p class="empty">No numbers to chart yet.</p>}
    </Card>
  )
}

function Lines({ series }: { series: Series }) {
  const frame = useRef<HTMLDivElement>(null)
  const plot = useRef<Plot>(undefined)
  const { width } = useSize(frame)
  useEffect(() => {
    const made = new Plot(optionsFor(series.names, width), series.data, frame.current!)
    plot.current = made
    return () => made.destroy()
  }, [JSON.stringify(series.names), width])
  useEffect(() => plot.current!.setData(series.data), [series])
  return <div class="chart" ref={frame} role="img" aria-label={`Time chart of ${series.names.join(', ')}`} />
}

function optionsFor(names: readonly string[], width: number): Plot.Options {
  const lines = names.map((name, at): Plot.Series => {
    const stroke = COLOURS[at]!
    return { label: clipped(name, 40), stroke, width: 1.5, spanGaps: true, points: { fill: stroke, size: 4 } }
  })
  const times: Plot.Axis['values'] = (_plot, ticks, _axis, _space, stepSeconds) =>
    ticks.map((seconds) =>
      stepSeconds < 1 ? timeOfDay(seconds * 1000) : dateAndTime(seconds * 1000).slice(stepSeconds < 3600 ? -8 : 0),
    )
  return {
    width,
    height: HEIGHT,
    padding: [12, 28, 0, 0],
    series: [{ label: 'Time', value: '{HH}:{mm}:{ss}.{fff}' }, ...lines],
    axes: [
      { ...AXIS, size: 28, space: 130, values: times },
      { ...AXIS, size: 62, values: (_plot, ticks) => ticks.map((tick) => axisNumber.format(tick)) },
    ],
  }
}

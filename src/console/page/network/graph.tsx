import { useMemo, useRef } from 'preact/hooks'
import { clipped, count, rate } from '../format.js'
import { useSize } from '../parts/size.js'
import { type Broker, carriedBy, type Link, type Network } from './model.js'
import { type Point, place } from './placing.js'

/** Room for a broker's box and a link's label beside it. Where that takes more than TALLEST, brokers are dots. */
const CELL = { x: 200, y: 116 }
const MARGIN = { x: 100, y: 56 }
const TALLEST = 720
const CROWDED_HEIGHT = 560
const LABELLED_LINKS = 16
const NAMED_DOTS = 60

interface GraphProps {
  network: Network
  /** The broker that serves the page. */
  own: string
  chosen: string | undefined
  onChoose(name: string): void
}

export function Graph({ network: { brokers, links }, own, chosen, onChoose }: GraphProps) {
  const frame = useRef<HTMLDivElement>(null)
  const { width, height } = useSize(frame)
  const names = brokers.map(({ name }) => name)
  const shape = JSON.stringify([names.toSorted(), links.map(({ from, to }) => [from, to])])
  const places = useMemo(() => place(names, links), [shape])
  const needed = useMemo(() => heightFor([...places.values()], width), [places, width])
  const isRoomy = needed <= TALLEST
  const pointOf = (name: string): Point => {
    const { x, y } = places.get(name)!
    return { x: MARGIN.x + x * (width - 2 * MARGIN.x), y: MARGIN.y + y * (height - 2 * MARGIN.y) }
  }
  const isChosen = ({ from, to }: Link) => from === chosen || to === chosen
  const labelled = isRoomy ? links : links.filter(isChosen).slice(0, LABELLED_LINKS)
  return (
    <div
      class={`graph ${isRoomy ? 'roomy' : 'crowded'}`}
      ref={frame}
      style={{ minHeight: `${isRoomy ? needed : CROWDED_HEIGHT}px` }}
    >
      <svg width={width} height={height} aria-hidden="true">
        {links.map((link) => (
          <Edge
            key={`${link.from}\n${link.to}`}
            link={link}
            ends={[pointOf(link.from), pointOf(link.to)]}
            isFaint={chosen !== undefined && !isChosen(link)}
            hasArrows={isRoomy}
          />
        ))}
      </svg>
      {labelled.map((link) => (
        <EdgeLabel
          key={`${link.from}\n${link.to}`}
          link={link}
          at={between(pointOf(link.from), pointOf(link.to), 0.5)}
        />
      ))}
      {brokers.map((broker) => (
        <button
          type="button"
          key={broker.name}
          class={`node ${broker.reachable ? '' : 'down'} ${broker.isLeaf ? 'leaf' : ''} ${brokers.length > NAMED_DOTS ? 'unnamed' : ''}`}
          style={positioned(pointOf(broker.name))}
          aria-pressed={broker.name === chosen}
          aria-label={`${broker.name}, ${captionOf(broker)}`}
          onClick={() => onChoose(broker.name)}
        >
          <i class={`dot ${broker.reachable ? 'good' : 'bad'}`} />
          <b>{clipped(broker.name, 22)}</b>
          <small>{captionOf(broker)}</small>
          {broker.name === own && <em>here</em>}
        </button>
      ))}
    </div>
  )
}

/** The least height at which no two brokers share a cell. */
function heightFor(places: readonly Point[], width: number): number {
  let closest = Infinity
  for (const [at, a] of places.entries()) {
    for (const b of places.slice(at + 1)) {
      if (Math.abs(a.x - b.x) * (width - 2 * MARGIN.x) < CELL.x) closest = Math.min(closest, Math.abs(a.y - b.y))
    }
  }
  return 2 * MARGIN.y + CELL.y / closest
}

const captionOf = ({ reachable, isLeaf, published }: Broker): string =>
  reachable ? `${isLeaf ? 'leaf' : 'peer'} · ${rate(published)}` : 'out of reach'

const positioned = ({ x, y }: Point) => ({ left: `${Math.round(x)}px`, top: `${Math.round(y)}px` })

const between = (a: Point, b: Point, share: number): Point => ({
  x: a.x + (b.x - a.x) * share,
  y: a.y + (b.y - a.y) * share,
})

export const toneOf = (link: Link) => (!link.up ? 'bad' : link.backlog > 0 ? 'warn' : 'good')

interface EdgeProps {
  link: Link
  ends: [Point, Point]
  isFaint: boolean
  hasArrows: boolean
}

function Edge({ link, ends: [from, to], isFaint, hasArrows }: EdgeProps) {
  const carried = carriedBy(link) ?? 0
  const tone = toneOf(link) === 'good' && carried === 0 ? 'idle' : toneOf(link)
  return (
    <g class={`edge ${tone} ${isFaint ? 'faint' : ''}`}>
      <line x1={from.x} y1={from.y} x2={to.x} y2={to.y} stroke-width={1.5 + Math.log10(1 + carried) * 0.7} />
      {hasArrows && link.up && Boolean(link.forth) && <Arrow from={from} to={to} />}
      {hasArrows && link.up && Boolean(link.back) && <Arrow from={to} to={from} />}
    </g>
  )
}

/** Just past the link's label, on the way to where the events go. */
function Arrow({ from, to }: { from: Point; to: Point }) {
  const { x, y } = between(from, to, 0.5)
  const angle = Math.atan2(to.y - from.y, to.x - from.x)
  const clearance = 24 + 26 * Math.abs(Math.cos(angle))
  return (
    <path
      d="M-6-6L6 0-6 6z"
      transform={`translate(${x} ${y}) rotate(${(angle * 180) / Math.PI}) translate(${clearance})`}
    />
  )
}

function EdgeLabel({ link, at }: { link: Link; at: Point }) {
  return (
    <span class={`edge-label ${toneOf(link)}`} style={positioned(at)} aria-hidden="true">
      {link.up ? rate(carriedBy(link)) : 'down'}
      {link.backlog > 0 && <small>{count(link.backlog)} behind</small>}
    </span>
  )
}

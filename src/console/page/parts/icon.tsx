const circle = (x: number, y: number, radius: number) =>
  `M${x - radius} ${y}a${radius} ${radius} 0 1 0 ${2 * radius} 0a${radius} ${radius} 0 1 0 ${-2 * radius} 0`

const PATHS = {
  network: `${circle(8, 3.5, 2)}${circle(3, 12.5, 2)}${circle(13, 12.5, 2)}M7 5.3l-3 5.4M9 5.3l3 5.4M5 12.5h6`,
  subscriptions: 'M2 3h12M4 3v10h3M4 8h3M9.5 8H14M9.5 13H14',
  events: 'M1.5 8h2.5l2-5 4 10 2-5h2.5',
  queries: 'M5 4L1.5 8 5 12M11 4l3.5 4L11 12M9 3L7 13',
  alerts: 'M2.5 11.5h11L12 9V6a4 4 0 0 0-8 0v3zM6.5 14h3',
  theme: `${circle(8, 8, 6)}M8 2v12M8 6l3-3M8 10l5-5M8 14l6-6`,
  leave: 'M6 2.5H3v11h3M7 8h7M11 5l3 3-3 3',
  warning: `${circle(8, 8, 6.2)}M8 4.8v3.700M8 11v.1`,
  chevron: 'M6 4l4 4-4 4',
  play: 'M4.5 3v10l8-5z',
  pause: 'M5.5 3.5v9M10.5 3.5v9',
  plus: 'M8 3v10M3 8h10',
}

export function Icon({ name }: { name: keyof typeof PATHS }) {
  return (
    <svg class={`icon icon-${name}`} viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  )
}

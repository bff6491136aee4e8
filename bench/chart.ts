// Draws docs/performance.svg from the table "Beside peers" in docs/performance.md, where the figures stand.
import { readFileSync, writeFileSync } from 'node:fs'

const docs = new URL('../../docs/', import.meta.url)
const section = readFileSync(new URL('performance.md', docs), 'utf8').split('## Beside peers')[1]!.split('\n## ')[0]!
const bars = [
  ...section.matchAll(/^\| S\d+ +\|(.*?)\|.*?\|(.*?):.*?\| ([\d.]+)×( as long)?.*?\|.*?\| ([\d.]+)×/gm),
].map(([, work, peer, ratio, isTime, target]) => {
  const speed = (times: string): number => (isTime ? 1 / Number(times) : Number(times))
  return {
    label: `${work!.trim()} (${peer!.trim()})`.replaceAll('`', ''),
    speed: speed(ratio!),
    target: speed(target!),
  }
})

const ROW = 26
const height = (bars.length + 2) * ROW
const xOf = (speed: number): number => Math.round(600 + 130 * Math.log10(speed))
const text = (x: number, y: number, anchor: string, words: string): string =>
  `<text x="${x}" y="${y}" text-anchor="${anchor}">${words.replaceAll('&', '&amp;').replaceAll('<', '&lt;')}</text>`

const grid = [0.2, 1, 10, 100].flatMap((speed) => [
  `<path d="M${xOf(speed)} ${ROW}V${height - ROW}" stroke="${speed === 1 ? '#444' : '#ddd'}"/>`,
  text(xOf(speed), height - 8, 'middle', `${speed}×`),
])
const rows = bars.flatMap(({ label, speed, target }, at) => {
  const y = (at + 1) * ROW + 5
  const [left, right] = [xOf(Math.min(1, speed)), xOf(Math.max(1, speed))]
  return [
    text(490, y + 13, 'end', label),
    `<rect x="${left}" y="${y}" width="${right - left}" height="16" fill="${speed < 1 ? '#c2571a' : '#2a6fb0'}"/>`,
    `<path d="M${xOf(target)} ${y - 2}v20" stroke="#111" stroke-width="2"/>`,
    text(930, y + 13, 'end', `${Number(speed.toPrecision(3))}×`),
  ]
})
const svg = [
  `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 940 ${height}" font-family="sans-serif" font-size="13">`,
  '<title>Speed as a multiple of each peer’s</title>',
  '<rect width="100%" height="100%" fill="#fff"/>',
  text(930, 16, 'end', 'Speed as a multiple of the peer’s, on a log scale. The tick is the target.'),
  ...grid,
  ...rows,
  '</svg>\n',
]
writeFileSync(new URL('performance.svg', docs), svg.join('\n'))

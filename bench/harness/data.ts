import { closeSync, openSync, writeSync } from 'node:fs'
import { join } from 'node:path'
import { uniformFloat64 } from 'pure-rand/distribution/uniformFloat64'
import { xoroshiro128plus } from 'pure-rand/generator/xoroshiro128plus'
import { scratchFolder } from './processes.js'

/** Numbers in [0, 1), the same for the same seed. */
export function seeded(seed: number): () => number {
  const generator = xoroshiro128plus(seed)
  return () => uniformFloat64(generator)
}

export const symbolName = (index: number): string => `S${String(index).padStart(4, '0')}`

export interface Tick {
  ts: number
  symbol: string
  price: number
  volume: number
}

/** Ticks 1 ms apart. Each symbol's price walks at random. */
export function* ticks(count: number, symbols = 100): Generator<Tick> {
  const random = seeded(1)
  const cents = Array.from({ length: symbols }, () => 10_000 + Math.floor(random() * 10_000))
  for (let n = 0; n < count; n++) {
    const symbol = Math.floor(random() * symbols)
    cents[symbol] = Math.max(1, cents[symbol]! + Math.round((random() - 0.5) * 40))
    const volume = 1 + Math.floor(random() * 1000)
    yield { ts: 1_700_000_000_000 + n, symbol: symbolName(symbol), price: cents[symbol]! / 100, volume }
  }
}

/** Writes `ticks` as JSON Lines to a scratch file, and returns its path. */
export function ticksFile(count: number, symbols?: number): string {
  const path = join(scratchFolder(), 'ticks.jsonl')
  const file = openSync(path, 'w')
  let lines = ''
  for (const tick of ticks(count, symbols)) {
    lines += `${JSON.stringify(tick)}\n`
    if (lines.length < 1 << 20) continue
    writeSync(file, lines)
    lines = ''
  }
  writeSync(file, lines)
  closeSync(file)
  return path
}

export interface Trade extends Tick {
  venue: string
  side: string
  account: string
  order: string
}

/** Trades of about 150 bytes as JSON, with prices spread evenly from 100 to 200. */
export function trades(count: number, symbols = 100): Trade[] {
  const random = seeded(2)
  const below = (limit: number) => Math.floor(random() * limit)
  return Array.from({ length: count }, (_, n) => ({
    ts: 1_700_000_000_000 + n,
    symbol: symbolName(below(symbols)),
    price: (10_000 + below(10_000)) / 100,
    volume: 1 + below(1000),
    venue: ['XNYS', 'XNAS', 'ARCX', 'BATS'][below(4)]!,
    side: below(2) ? 'buy' : 'sell',
    account: `account-${1000 + below(9000)}`,
    order: `order-${1_000_000_000 + n}`,
  }))
}

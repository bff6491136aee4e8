// An exchange, a data centre and two trading desks: traders' overlapping filters, bars, a pattern and a join.
import { compileFilter } from 'covercast'
import { DIPS, laterSessions, MINUTES, SWEEPS, session, type Trade } from './market.js'
import { clock, collect, isWatched, Network, until } from './network.js'

const network = new Network()
const exchange = await network.start('exchange')
const centre = await network.start('centre', { peer: 'exchange' })
const london = await network.start('london', { peer: 'centre' })
const tokyo = await network.start('tokyo', { peer: 'centre' })
console.log(`Four brokers: exchange - centre - (london, tokyo). ${MINUTES} minutes of simulated trading.`)

// These two read every trade, so they run where trades are published.
await exchange.queries.apply(`
  CREATE QUERY bars AS
  SELECT symbol, window_start, first(price) AS open, max(price) AS high, min(price) AS low, last(price) AS close,
         sum(price * size) / sum(size) AS vwap
  FROM TUMBLE(trades, ts, 1 MINUTE) GROUP BY symbol, window_start;

  CREATE QUERY sweeps AS
  SELECT t.symbol AS symbol, t.ts AS ts, t.size AS size, t.price AS price, q.ask AS ask
  FROM trades t ASOF JOIN quotes q ON t.symbol = q.symbol AND t.ts >= q.ts
  WHERE t.price > q.ask * 1.002`)

// This one runs at another broker, over the first one's results.
await centre.queries.apply(`
  CREATE QUERY dips AS
  SELECT * FROM bars MATCH_RECOGNIZE (
    PARTITION BY symbol ORDER BY window_start
    MEASURES Top.window_start AS began, Top.vwap AS top, LAST(Fall.vwap) AS bottom, Rise.window_start AS turned
    PATTERN (Top Fall{2,} Rise) WITHIN 15 MINUTES
    DEFINE Fall AS vwap < PREV(vwap) * 0.997, Rise AS vwap > PREV(vwap) * 1.003)`)

// At each desk the broad filters cover the narrow ones, which therefore never leave its broker.
const traders = [
  { desk: london, filter: "symbol = 'IBM'" },
  { desk: london, filter: "symbol = 'IBM' AND price < 182" },
  { desk: london, filter: "symbol = 'IBM' AND size >= 1000" },
  { desk: london, filter: "symbol = 'IBM' AND price BETWEEN 185 AND 186 AND size > 500" },
  { desk: london, filter: 'size >= 1900' },
  { desk: london, filter: "symbol IN ('KO', 'XOM') AND size >= 2000" },
  { desk: tokyo, filter: "symbol IN ('TSLA', 'NVDA') AND size >= 1000" },
  { desk: tokyo, filter: "symbol = 'TSLA' AND size >= 1500" },
  { desk: tokyo, filter: "symbol = 'NVDA' AND size >= 1000 AND price < 840" },
]
const received = await Promise.all(traders.map(({ desk, filter }) => collect<Trade>(desk, 'trades', filter)))
const dips = await collect<{ symbol: string; began: string; top: number; bottom: number; turned: string }>(
  london,
  'dips',
)
const sweeps = await collect<Trade & { ask: number }>(tokyo, 'sweeps')

const traded: Trade[] = []
for (const minute of session()) {
  // Publishes that are made together share a batch, and keep their order.
  await Promise.all(minute.map(({ type, data }) => network.publish('exchange', type, data)))
  for (const event of minute) if (event.type === 'trades') traded.push(event.data)
}

const due = traders
  .map(({ filter }) => compileFilter(filter))
  .map((filter) => traded.filter((trade) => filter.matches(trade)))
await until('every trader has every trade', () => due.every(({ length }, at) => received[at]!.length === length))
await until('every alert has come', () => dips.length >= DIPS.length && sweeps.length >= SWEEPS.length)

console.log('\nAlerts')
for (const { symbol, began, top, bottom, turned } of dips) {
  console.log(
    `  ${clock(turned)} V-shape: ${symbol} VWAP fell from ${top.toFixed(2)} at ${clock(began)} to ${bottom.toFixed(2)}, then rose`,
  )
}
for (const { symbol, ts, size, price, ask } of sweeps) {
  console.log(`  ${clock(ts)} above the ask: ${size} ${symbol} at ${price.toFixed(2)}, quoted at ${ask.toFixed(2)}`)
}

console.log('\nTrades delivered')
for (const [at, { filter }] of traders.entries())
  console.log(`  ${String(received[at]!.length).padStart(5)}  ${filter}`)

console.log('\nCovering')
await network.printCovering('london')
await network.printCovering('tokyo')

console.log('\nEvents per link')
await network.printTraffic()
if (isWatched) {
  await centre.queries.apply(`CREATE QUERY slumps AS
SELECT symbol, close, state, at FROM bars ALERT (
  PARTITION BY symbol ORDER BY window_start
  RAISE WHEN close < open * 0.996 CLEAR WHEN close > open FOR 2 MINUTES)`)
  await network.keepRunning('london', 240, laterSessions())
}
await network.stop()

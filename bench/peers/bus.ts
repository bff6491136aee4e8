import type { Trade } from '../harness/data.js'

/** Trades of one symbol with a price from `from` up to, but not including, `to`. */
export interface Band {
  readonly symbol: string
  readonly from: number
  readonly to: number
}

/** A connection to some broker, through that broker's own client. Data is encoded and parsed as JSON on the way. */
export interface Bus {
  /** Where others can join this one, if it is itself a node of the network. */
  readonly address?: string
  /** Publishes as fast as the client allows, and resolves when the broker has taken everything. */
  publishAll(topic: string, trades: readonly Trade[]): Promise<void>
  /** Resolves once live. With no band, it takes every trade. */
  subscribe(topic: string, onTrade: (trade: Trade) => void, band?: Band): Promise<void>
  relay?(topic: string): Promise<void>
}

/** ActiveMQ reads a header as the kind of number that it is compared with, so the bounds have a point. */
export const selectorOf = ({ symbol, from, to }: Band) =>
  `symbol = '${symbol}' AND price >= ${from.toFixed(1)} AND price < ${to.toFixed(1)}`

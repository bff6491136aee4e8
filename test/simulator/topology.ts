export interface Wiring {
  peers: string[]
  hubs: string[]
}

/**
 * Reads chains such as `a - b = c, x > y > a`, set apart by commas or lines. In `a - b`, a dials its peer b; in `b = c`,
 * each dials the other; in `x > y`, x is a leaf of y. A leaf with several hubs tries them in the order written.
 */
export function parseTopology(text: string): Map<string, Wiring> {
  const brokers = new Map<string, Wiring>()
  for (const chain of text.trim().split(/\s*[,\n]\s*/)) {
    const words = chain.split(/\s+/)
    for (let at = 0; at < words.length; at += 2) {
      if (!brokers.has(words[at]!)) brokers.set(words[at]!, { peers: [], hubs: [] })
      if (at === 0) continue
      const [left, sign, right] = words.slice(at - 2) as [string, string, string]
      if (!['-', '=', '>'].includes(sign)) throw new Error(`Expected -, = or > in "${chain}"`)
      brokers.get(left)![sign === '>' ? 'hubs' : 'peers'].push(right)
      if (sign === '=') brokers.get(right)!.peers.push(left)
    }
  }
  return brokers
}

// A strictly typed program, compiled and run against the installed package by .ci/check-install.
import { deepStrictEqual } from 'node:assert'
import { compileFilter, connect, covers, FilterIndex, runQuery, startBroker } from 'covercast'

interface Trade {
  symbol: string
  price: number
}

const broker = await startBroker({ name: 'a', dataDir: 'data', listen: '127.0.0.1:0' })
const client = await connect(broker.address)
await client.queries.apply('CREATE QUERY dear AS SELECT * FROM trades WHERE price > 180')
const dear = await client.subscribe<Trade>('dear', "symbol = 'IBM'", { durable: 'reader' })
await Promise.all([100, 182].map((price) => client.publish('trades', { symbol: 'IBM', price })))
for await (const event of dear) {
  const price: number = event.data.price
  deepStrictEqual(price, 182)
  await event.ack()
  break
}
await client.close()
await broker.stop()

const index = new FilterIndex<string>()
index.add('price > 10', 'k')
deepStrictEqual(index.match({ price: 11 }), ['k'])
deepStrictEqual(covers(compileFilter('price > 10'), compileFilter('price > 20')), true)
for await (const row of runQuery('SELECT price * 2 AS twice FROM t', { t: [{ price: 1 }] })) {
  deepStrictEqual(row, { twice: 2 })
}

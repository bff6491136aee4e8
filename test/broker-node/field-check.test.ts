import { expect, test } from 'vitest'
import { simulate } from '../simulator/simulation.js'

test('a field that no log has seen is pointed out, and no event crosses a link for it', async () => {
  const net = await simulate('a - b - c')
  const { client } = await net.c.application()
  const check = () => net.run(client.checkFilter('trades', 'prise > 1 AND venue IS NULL AND size > 1'))
  expect(await check()).toEqual({ eventsSeen: 0, warnings: [] })

  await net.a.publish('trades', { price: 2, size: 2 })
  await net.a.publishAll('other', Array(2000).fill({ prise: 1 }))
  await net.b.publish('trades', { price: 2, venue: 'N' })
  await net.settle()
  expect(await check()).toEqual({ eventsSeen: 2, warnings: ['no event seen has the field prise; did you mean price?'] })
  expect([net.a.linkTo('b').eventsOut, net.b.linkTo('c').eventsOut]).toEqual([0, 0])
})

test.each([
  ["price > '176'", ["price holds numbers, but beside '176' is ordered as text; take off the quotes"]],
  ["price BETWEEN 1 AND '2.5'", ["price holds numbers, but beside '2.5' is ordered as text; take off the quotes"]],
  ["price = '176' AND zip > '01234'", []],
  ['symbol = AAPL', ["no event seen has the field AAPL; for text write 'AAPL'"]],
  ['price > prise', ['no event seen has the field prise; did you mean price?']],
])('quotes that are wrong or missing in %s are pointed out once', async (filter, warnings) => {
  const net = await simulate('a - b')
  const { client } = await net.b.application()
  for (const broker of [net.a, net.b]) await broker.publish('trades', { symbol: 'IBM', price: 99, zip: '02139' })
  await net.settle()
  expect(await net.run(client.checkFilter('trades', filter))).toEqual({ eventsSeen: 2, warnings })
})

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

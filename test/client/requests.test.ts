import { expect, test } from 'vitest'
import { simulate } from '../simulator/simulation.js'

/** Answers each request that matches with the broker's name and the request's data. */
async function serve(net, name, filter = '') {
  const { client } = await net.connect(name)
  const requests = await net.run(client.subscribe('quote', filter))
  void (async () => {
    for await (const request of requests) await client.reply(request, [name, request.data])
  })()
  return requests
}

test('a request goes to whoever matches, and each caller gets its own reply', async () => {
  const net = await simulate('x > a - b - c, y > c')
  await serve(net, 'b', 'n < 3')
  await serve(net, 'y', 'n >= 3')
  const callers = [(await net.connect('x')).client, (await net.connect('x')).client]
  const replies = await net.run(Promise.all([1, 2, 3, 4].map((n) => callers[n % 2].request('quote', { n }))))
  expect(replies.map(({ data: [name, { n }] }) => name + n)).toEqual(['b1', 'b2', 'y3', 'y4'])
})

test('of many requests made together, each is answered, unheard or refused by itself', async () => {
  const net = await simulate('a')
  await serve(net, 'a', 'n % 2 = 0')
  const { client } = await net.connect('a')
  const numbers = [...Array(1003).keys()]
  const asking = numbers.map((n) => client.request(n % 5 === 1 ? '$sys.quote' : 'quote', { n }))
  const outcomes = await net.run(
    Promise.all(
      asking.map((each) =>
        each.then(
          ({ data }) => data[1].n,
          ({ code }) => code,
        ),
      ),
    ),
  )
  expect(outcomes).toEqual(numbers.map((n) => (n % 5 === 1 ? 'refused' : n % 2 ? 'no_listener' : n)))
})

test('all the replies are gathered until the time is up, or there are enough', async () => {
  const net = await simulate('a - b - c')
  for (const name of ['a', 'b', 'c']) await serve(net, name)
  const { client } = await net.connect('a')
  const all = await net.run(client.requestAll('quote', 1, { timeoutMs: 1000 }))
  expect(all.map(({ source }) => source).sort()).toEqual(['a', 'b', 'c'])
  expect(await net.run(client.requestAll('quote', 1, { count: 2 }), 500)).toHaveLength(2)
})

test.each(['a - b', 'a > b', 'b > a'])(
  'on %s, a request that nobody would get fails at once, unpublished',
  async (topology) => {
    const net = await simulate(topology)
    const { client } = await net.connect('a')
    const ask = (n) => net.run(client.request('quote', { n }), 300)
    await expect(ask(1)).rejects.toMatchObject({ code: 'no_listener' })
    const requests = await serve(net, 'b', 'n > 5')
    await expect(ask(1)).rejects.toMatchObject({ code: 'no_listener' })
    expect((await ask(6)).source).toBe('b')
    await net.run(requests.close())
    await net.advance(100)
    await expect(ask(7)).rejects.toMatchObject({ code: 'no_listener' })
    const stored = await net.a.subscribe('quote', '', { since: 'start' })
    await net.settle()
    expect(stored.data).toEqual([{ n: 6 }])
  },
)

test('a request with no answer ends by its timeout, its signal or the close of the client', async () => {
  const net = await simulate('a')
  await net.a.subscribe('quote')
  const { client } = await net.connect('a')
  await expect(net.run(client.request('quote', 1))).rejects.toMatchObject({ code: 'timeout' })
  const controller = new AbortController()
  const waiting = Promise.allSettled([
    client.request('quote', 1, { signal: controller.signal }),
    client.request('quote', 2),
  ])
  await net.advance(100)
  controller.abort('enough')
  await net.run(client.close())
  expect(await net.run(waiting, 100)).toMatchObject([{ reason: 'enough' }, { reason: { code: 'closed' } }])
})

test('a reply reaches a caller whose connection broke meanwhile', async () => {
  const net = await simulate('a - b')
  const requests = await net.b.subscribe('quote')
  const [caller, answerer] = [await net.connect('a'), await net.connect('b')]
  const reply = caller.client.request('quote', 1)
  await net.until(() => requests.events.length === 1)
  net.link(caller.name, 'a').cut()
  await net.run(answerer.client.reply(requests.events[0], 'late'))
  net.heal()
  expect((await net.run(reply)).data).toBe('late')
})

test('a bad request, or a reply to a plain event, is refused with the reason', async () => {
  const net = await simulate('a')
  const { client } = await net.connect('a')
  await expect(net.run(client.request('*', 1))).rejects.toThrow('name one')
  await expect(net.run(client.request('quote', 1, { timeoutMs: -1 }))).rejects.toThrow('timeoutMs')
  await expect(net.run(client.reply({}, 1))).rejects.toThrow('not a request')
})

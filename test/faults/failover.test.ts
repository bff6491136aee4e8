import { expect, test } from 'vitest'
import { simulate } from '../simulator/simulation.js'

const limitsMs = { kill: 1000, freeze: 5000, cutPower: 5000 }
const cases = (['kill', 'freeze', 'cutPower'] as const).flatMap((fault) =>
  ['relay', 'hub', 'home'].map((victim) => ({ fault, victim, limitMs: limitsMs[fault] })),
)

test.each(cases)('after a $fault of the $victim, delivery goes on within $limitMs ms', async (scenario) => {
  // Heartbeats are periodic, so the worst case depends on when in their period the fault comes.
  for (let phaseMs = 0; phaseMs < 1000; phaseMs += 130) {
    const net = await simulate('origin > hub - relay - home, origin > spare, hub - spare - home', { seed: phaseMs })
    const reader = await (await net.connect('home', 'spare')).subscribe('t')
    await net.origin.publish('t', { n: 1 })
    await net.advance(5000 + phaseMs)
    expect(net.relay.linkTo('home')!.eventsOut).toBe(1)

    const struckAt = net.now
    net[scenario.victim]![scenario.fault]()
    await net.origin.publish('t', { n: 2 })
    await net.until(() => reader.events.length === 2)
    expect(net.now - struckAt).toBeLessThan(scenario.limitMs)
    await net.settle()
    expect(reader.data).toEqual([{ n: 1 }, { n: 2 }])
  }
})

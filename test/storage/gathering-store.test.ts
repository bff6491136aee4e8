import { setImmediate as nextTurn } from 'node:timers/promises'
import { expect, test } from 'vitest'
import { Block } from '../../src/protocol/block.js'
import { systemClock } from '../../src/protocol/clock.js'
import { GatheringStore } from '../../src/storage/gathering-store.js'
import { Log } from '../../src/storage/log.js'

test('in memory, the first event of a turn is delivered at once, and those that follow gather', async () => {
  const turnEnds = []
  const store = new GatheringStore({ ...systemClock, soon: (task) => turnEnds.push(task) })
  const endTurn = () => {
    for (const end of turnEnds.splice(0)) end()
    return nextTurn()
  }
  const log = await Log.open({ store, clock: systemClock, name: 'a', random: Math.random })
  await endTurn()
  const delivered = []
  log.listen({ advertise() {}, committed: ({ count }) => delivered.push(count) })
  for (let n = 0; n < 10; n++) {
    void log.append(Block.of(['trades'], [`${n}`]))
    await nextTurn()
  }
  expect(delivered).toEqual([1])
  await endTurn()
  expect(delivered).toEqual([1, 1, 8])
  await endTurn()
  await log.close()
})

import { expect, test } from 'vitest'
import { granted } from './granted.js'

test('a leaf’s own grant sees that leaf’s status, and no other', async () => {
  const grants = { north: { kind: 'leaf', publish: ['t'] }, pump: { publish: ['t'] } }
  const { net, as } = await granted('north > hub', grants)
  const [own, other] = [(await as('north', 'north')).client, (await as('pump', 'north')).client]
  expect(await net.run(own.status())).toMatchObject({ name: 'north', links: [{ name: 'hub', up: true }] })
  await expect(net.run(own.inspection.overlay())).rejects.toMatchObject({ code: 'forbidden' })
  await expect(net.run(other.status())).rejects.toMatchObject({ code: 'forbidden' })
})

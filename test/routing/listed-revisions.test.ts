import fc from 'fast-check'
import { expect, test } from 'vitest'
import { ListedRevisions } from '../../src/routing/listed-revisions.js'

const ANNOUNCED = 6
const neighbour = fc
  .record({ role: fc.constantFrom('peer', 'hub', 'leaf'), revision: fc.nat(ANNOUNCED) })
  .map(({ role, revision }) => ({ role, listedRevision: () => revision }))

test('each asker gets the least revision of the neighbours to which its wishes are passed on', () => {
  fc.assert(
    fc.property(fc.array(neighbour, { maxLength: 6 }), (neighbours) => {
      const listed = new ListedRevisions(neighbours, ANNOUNCED)
      for (const asker of [undefined, ...neighbours]) {
        const hears = (other) => other !== asker && (!asker || asker.role === 'leaf' || other.role === 'leaf')
        const revisions = neighbours.filter(hears).map((other) => other.listedRevision())
        expect(listed.for(asker)).toBe(Math.min(ANNOUNCED, ...revisions))
      }
    }),
    { seed: 1 },
  )
})

import type { Block } from '../../protocol/block.js'
import { failureOf } from '../../protocol/circuits.js'
import { CovercastError } from '../../protocol/errors.js'
import { ANY_TYPE } from '../../protocol/names.js'
import type { Askers } from '../../protocol/principal.js'
import { REQUESTS_PER_CHECK } from '../../protocol/session-messages.js'
import { matchBlock } from '../../routing/matcher.js'
import { Subscriber } from '../../routing/recipient.js'
import type { Router } from '../../routing/router.js'
import { Access } from '../../security/access.js'
import { vetoOf } from '../rights/publish-rights.js'
import { recordFault, typeFault } from './checks.js'

/**
 * Offers to say, for each event of a block, whether anyone would get it, or else as text why it would be refused. A
 * request that nobody would get is then never published.
 */
export function offerListening(router: Router): void {
  router.services.offer('listening', (_args, caller, askers) => ({
    data(_value, block) {
      verdictsOn(router, block!, askers).then(
        (value) => caller.close({ value }),
        (error) => caller.close({ failure: failureOf(error) }),
      )
    },
    close() {},
  }))
}

async function verdictsOn(router: Router, block: Block, askers: Askers): Promise<(boolean | string)[]> {
  if (block.count > REQUESTS_PER_CHECK)
    throw new CovercastError('limit', `Ask about at most ${REQUESTS_PER_CHECK} events at once.`)
  const veto = vetoOf(
    askers.map((asker) => new Access(asker)),
    block,
    router.name,
  )
  const faults = block.types.map((type, at) => typeFault(type) ?? recordFault(block, at) ?? veto?.(at))
  const picks = [...faults.keys()].filter((at) => faults[at] === undefined)
  const heard = await listenedTo(router, block.select(picks))
  let sound = 0
  return faults.map((fault) => fault ?? heard[sound++]!)
}

async function listenedTo(router: Router, block: Block): Promise<boolean[]> {
  // Other brokers send their filters only for the types that this one has advertised.
  await router.introductions.before(block.types)
  const unfilled = [...router.neighbours()].map(({ wishes }) => wishes.unfilled)
  const heard = block.types.map((type) => unfilled.some((types) => types.has(type) || types.has(ANY_TYPE)))
  block.stamps.fill(router.log.reading().stamp)
  for (const [recipient, picks] of matchBlock(router.interest, router.name, block)) {
    if (!(recipient instanceof Subscriber) || recipient.state !== 'closed') for (const at of picks) heard[at] = true
  }
  return heard
}

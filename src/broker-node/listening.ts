import type { Block } from '../protocol/block.js'
import { failureOf } from '../protocol/circuits.js'
import { CovercastError } from '../protocol/errors.js'
import { ANY_TYPE } from '../protocol/names.js'
import type { Askers } from '../protocol/principal.js'
import { matchBlock } from '../routing/matcher.js'
import type { Router } from '../routing/router.js'
import { Subscriber } from '../routing/sink.js'
import { Access } from '../security/access.js'
import { recordFault, typeFault } from './publishing-checks.js'
import { vetoOf } from './rights/publish-rights.js'

/** Offers to say whether anyone would get an event, so that a request which nobody would is never published. */
export function offerListening(router: Router): void {
  router.services.offer('listening', (_args, caller, askers) => ({
    data(_value, block) {
      isListenedTo(router, block!, askers).then(
        (value) => caller.close({ value }),
        (error) => caller.close({ failure: failureOf(error) }),
      )
    },
    close() {},
  }))
}

async function isListenedTo(router: Router, block: Block, askers: Askers): Promise<boolean> {
  const [type = ''] = block.types
  const fault =
    typeFault(type) ??
    recordFault(block, 0) ??
    vetoOf(
      askers.map((asker) => new Access(asker)),
      block,
      router.name,
    )?.(0)
  if (fault !== undefined) throw new CovercastError('refused', `The event was refused: ${fault}`)
  // Other brokers send their filters only for the types that this one has advertised.
  await router.introductions.before([type])
  for (const { wishes } of router.neighbours())
    if (wishes.unfilled.has(type) || wishes.unfilled.has(ANY_TYPE)) return true
  block.stamps[0] = router.log.reading().stamp
  const sinks = matchBlock(router.interest, router.name, block).map(([sink]) => sink)
  return sinks.some((sink) => !(sink instanceof Subscriber) || sink.state !== 'closed')
}

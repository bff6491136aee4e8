import type { Block } from '../protocol/block.js'
import type { Message } from '../protocol/link-messages.js'
import type { Neighbour } from './neighbour.js'
import type { Router } from './router.js'

/** Hands a neighbour's message to the part of routing that it is for. */
export function receiveFrom(router: Router, from: Neighbour, message: Message, block: Block): void {
  if (message.kind === 'events') {
    const tap = router.taps.receive(from, message, block)
    if (tap && (router.subscribers.waiting || router.introductions.pending)) router.schedule()
    return
  }
  switch (message.kind) {
    case 'entries':
      from.gathered.push(message.entries)
      return
    case 'greeting':
      from.greeted = true
      from.announcer.greeted(message.held)
      from.announcer.offer(router.directory.greet(from, from.wholeOf(message.entries)))
      break
    case 'directory':
      from.announcer.offer(router.directory.update(from, from.wholeOf(message.entries), message.removed))
      break
    case 'forget':
      router.forget(message.name, from)
      break
    case 'seek':
      if (from.role === 'leaf' && from.seek(message.logs)) from.wantsListing = true
      break
    case 'interest':
      from.receiveInterest(message)
      break
    case 'confirm':
      if (message.listed) from.announcer.listed = message.version
      router.taps.confirmed(from, message)
      break
    case 'follow':
      from.follow(router.taps.tapOf(message.log), message)
      break
    case 'following':
      router.taps.answered(from, message)
      break
    case 'unfollow':
      if (router.taps.has(message.log)) from.unfollow(router.taps.get(message.log)!)
      break
    default:
      from.circuits.receive(message, block)
      return
  }
  router.schedule()
}

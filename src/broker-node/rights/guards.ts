import * as z from 'zod'
import type { Request } from '../../protocol/circuits.js'
import { checked } from '../../protocol/frame.js'
import { readSchema } from '../../protocol/link-messages.js'
import { isUnrestricted } from '../../protocol/principal.js'
import { type Access, both, forbidden } from '../../security/access.js'

/** Throws unless the holder may make the request, and returns its arguments as narrowed to what the holder may see. */
type Guard = (args: unknown, access: Access) => unknown

const selectorSchema = z.looseObject({ types: z.array(z.string()), filter: z.string(), scope: z.string().default('') })
const tableSchema = z.looseObject({ name: z.string(), filter: z.string(), scope: z.string().default('') })

/** For a service that reveals nothing, or that looks at its askers itself. */
const anyone: Guard = (args) => args

const narrowed: Guard = (args, access) => {
  const selector = checked(args, selectorSchema)
  return { ...selector, filter: access.narrow(selector.types, selector.filter) }
}

/** For a service that also tells of events which the filter does not match. It must treat those outside `scope` as absent. */
function scoped(access: Access, types: string[], args: { filter: string; scope: string }): unknown {
  // A leaf asks every log on behalf of its clients, who may want only what is published at the leaf.
  if (access.principal.kind !== 'leaf') access.narrow(types, args.filter)
  return { ...args, scope: both(args.scope, access.scope(types)) }
}

const table: Guard = (args, access) => {
  const read = checked(args, tableSchema)
  return scoped(access, [read.name], read)
}

function wholeOf(types: (args: unknown) => string[], what: string): Guard {
  return (args, access) => {
    if (!access.readsAll(types(args), '')) throw forbidden(access.principal, what)
    return args
  }
}

const someOf: Guard = (args, access) => {
  access.scope(checked(args, z.array(z.string())))
  return args
}

const fields = wholeOf((args) => checked(args, selectorSchema).types, 'looking at all events of these types')
const network = wholeOf(() => ['$sys.link'], 'seeing the network, which takes the right to subscribe to "$sys.link"')

const queries: Guard = (args, { principal }) => {
  if (!principal.rights.queries) throw forbidden(principal, 'managing queries')
  return args
}

const VERBS = ['list', 'show', 'pause', 'resume', 'remove']

/** What a client may ask for. A service that is not listed is for administrators, as is the forest of others' filters. */
const CLIENT_GUARDS = new Map<string, Guard>([
  ['status', network],
  ['trace', network],
  ['overlay', network],
  ['types', anyone],
  ['recent', narrowed],
  ['listening', anyone],
  ['check-filter', fields],
  ['fields', fields],
  ['thinned', narrowed],
  ['snapshot', (args, access) => scoped(access, checked(args, selectorSchema).types, checked(args, selectorSchema))],
  ['snapshot.logs', someOf],
  ['tables.read', table],
  ...['join', 'list', 'seek', 'remove'].map((verb) => [`durables.${verb}`, anyone] as const),
  ...['apply', 'trial', 'alerts', ...VERBS].map((verb) => [`queries.${verb}`, queries] as const),
])

/** A leaf passes its clients' requests on, and has its own as a broker. */
const LEAF_GUARDS = new Map<string, Guard>([
  ...CLIENT_GUARDS,
  ...['progress', 'spread', 'introduce', 'durables.here'].map((service) => [service, anyone] as const),
  ...['mqtt.take', 'mqtt.evict', 'mqtt.shares'].map((service) => [service, anyone] as const),
  ...['put', 'shared', 'alerts', ...VERBS].map((verb) => [`query.${verb}`, queries] as const),
  // It names everyone's queries, as a survey does.
  ['query.list', (args, access) => network(queries(args, access), access)],
  ['query.parts', someOf],
  ['placement.offer', queries],
  ['placement.accept', queries],
  ['placement.expects', anyone],
  ['trace.step', network],
  ['log.age', anyone],
  ['table.read', table],
  ['sample-fields', fields],
  ['fields.here', fields],
  ['overlay.here', network],
  ['history', narrowed],
  ['durables.count', narrowed],
  [
    'survey',
    (args, access) => (checked(args, z.object({ claim: z.string().optional() })).claim ? args : network(args, access)),
  ],
  [
    'read',
    (args, access) => {
      // Without a selector it is for the leaf's wishes, which were narrowed as they came.
      const read = checked(args, readSchema)
      return read.selector ? { ...read, selector: narrowed(read.selector, access) } : read
    },
  ],
])

/** The request as it may go on, with the holder among its askers. Every request of a client or a leaf passes here. */
export function guarded(request: Request, access: Access): Request {
  const { principal } = access
  const isLeaf = principal.kind === 'leaf'
  // A leaf can make up its clients, but they can only narrow what it may do itself.
  const askers = isLeaf ? [...(request.askers ?? []), principal] : [principal]
  if (isUnrestricted(principal)) return { ...request, askers }
  const guard = (isLeaf ? LEAF_GUARDS : CLIENT_GUARDS).get(request.service)
  if (!guard) throw forbidden(principal, `"${request.service.slice(0, 40)}", which is for administrators`)
  return { ...request, args: guard(request.args, access), askers }
}

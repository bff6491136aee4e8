import { deafParty, failureOf, type Open, type Party, type Request, type Service } from '../protocol/circuits.js'
import { CovercastError } from '../protocol/errors.js'
import type { Directory } from './directory.js'
import { unreachable } from './log-reader.js'
import type { Neighbour } from './neighbour.js'
import { HOP_LIMIT } from './switchboard.js'

export interface ServicesContext {
  readonly directory: Directory
  hub(): Neighbour | undefined
}

/** Takes a request to the broker that it is for, and there to the service that it names. */
export class Services {
  private readonly context: ServicesContext
  private readonly offered = new Map<string, Service>()

  constructor(context: ServicesContext) {
    this.context = context
  }

  /** Offers a service to clients and brokers anywhere in the network. */
  offer(name: string, service: Service): void {
    this.offered.set(name, service)
  }

  readonly open: Open = (request, caller) => this.accept(request, caller, undefined)

  /** `between` has the services that only a neighbour may ask for. */
  accept(request: Request, caller: Party, from: Neighbour | undefined, between?: Record<string, Service>): Party {
    try {
      if (between && Object.hasOwn(between, request.service))
        return between[request.service]!(request.args, caller, request.askers ?? [])
      return this.route(request, caller, from)
    } catch (error) {
      caller.close({ failure: failureOf(error) })
      return deafParty
    }
  }

  private route(request: Request, caller: Party, from: Neighbour | undefined): Party {
    const { directory } = this.context
    const { to, claim, hops = 0 } = request
    const byClaim = to === undefined && claim !== undefined
    const target = byClaim ? directory.claimants(claim)[0] : directory.routes.get(to ?? directory.own.name)
    if (target === directory.own) {
      const service = this.offered.get(request.service)
      if (!service) throw new CovercastError('unknown_service', `This broker has no service "${request.service}".`)
      return service(request.args, caller, request.askers ?? [])
    }
    const next = target?.reachable ? target.via : this.context.hub()
    if (next && next !== from && hops < HOP_LIMIT) {
      next.warden?.checkOnward(request)
      return next.circuits.open({ ...request, to: target?.reachable ? target.name : to, hops: hops + 1 }, caller)
    }
    if (byClaim && !target) throw new CovercastError('not_found', `There is no ${claim} in this network.`)
    throw unreachable(target?.name ?? to!)
  }
}

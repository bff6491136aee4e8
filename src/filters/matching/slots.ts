import type { Axis } from './axes.js'
import { BranchDirectory } from './branch-directory.js'
import { type Branch, type BranchingCheck, branchFor, isBranching } from './branches.js'
import { Check } from './checks.js'
import { IndexedFilter } from './indexed-filter.js'
import type { Probe, Slot } from './probe.js'
import type { Slab } from './slab.js'

/*
 * A slot grows with what it holds: one chain of checks, then a few in a bucket, then a branch on their first check
 * or, if they start on different axes, a fan of branches. Behind a branch are slots again, for the rest of each chain.
 */

const MAX_BUCKET_CHAINS = 3
const MAX_LISTED_BRANCHES = 12

class Bucket implements Slot {
  constructor(readonly chains: readonly Slot[]) {}

  collect(probe: Probe): void {
    for (const chain of this.chains) chain.collect(probe)
  }
}

class Fan implements Slot {
  private listed: readonly Branch[] = []
  private directory: BranchDirectory | undefined = undefined
  /** Chains that no branch can take, by the filter at which they end. */
  unbranched: Map<Slot, Slot[]> | undefined = undefined

  collect(probe: Probe): void {
    for (const branch of this.listed) branch.collect(probe)
    this.directory?.collect(probe, probe.data)
    if (!this.unbranched) return
    for (const chains of this.unbranched.values()) for (const chain of chains) chain.collect(probe)
  }

  find(axis: Axis): Branch | undefined {
    return this.listed.find((branch) => branch.axis === axis) ?? this.directory?.find(axis)
  }

  add(branch: Branch): Branch {
    this.listed = this.listed.concat(branch)
    if (this.directory || this.listed.length > MAX_LISTED_BRANCHES) {
      this.directory ??= new BranchDirectory()
      for (const listed of this.listed) this.directory.add(listed)
      this.listed = []
    }
    return branch
  }

  delete(branch: Branch): void {
    this.listed = this.listed.filter((other) => other !== branch)
    this.directory?.delete(branch.axis)
    if (this.directory?.isEmpty) this.directory = undefined
  }

  /** A fan of one branch is only a step on the way to it. */
  simplest(): Slot | undefined {
    return this.listed.length > 1 || this.directory || this.unbranched ? this : this.listed[0]
  }
}

function endOf(chain: Slot): Slot {
  let link = chain
  while (link instanceof Check) link = link.next
  return link
}

function chainsIn(slot: Slot): readonly Slot[] | undefined {
  if (slot instanceof Bucket) return slot.chains
  return slot instanceof Check || slot instanceof IndexedFilter ? [slot] : undefined
}

function asFan(slot: Slot): Fan {
  if (slot instanceof Fan) return slot
  const fan = new Fan()
  fan.add(slot as Branch)
  return fan
}

/** What `slot` becomes once it holds `chain` too. */
export function withChain(slot: Slot | undefined, chain: Slot, slab: Slab): Slot {
  if (!slot) return chain
  const chains = chainsIn(slot)?.concat(chain)
  if (chains && chains.length <= MAX_BUCKET_CHAINS) return new Bucket(chains)
  const fan = chains ? new Fan() : asFan(slot)
  for (const added of chains ?? [chain]) {
    if (isBranching(added)) addBranching(fan, added, slab)
    else addUnbranched(fan, added)
  }
  return fan.simplest()!
}

function addBranching(fan: Fan, check: BranchingCheck, slab: Slab): void {
  const branch = fan.find(check.axis) ?? fan.add(branchFor(check, slab))
  branch.update(check, (behind) => withChain(behind, check.next, slab))
}

function addUnbranched(fan: Fan, chain: Slot): void {
  fan.unbranched ??= new Map()
  const filter = endOf(chain)
  if (!fan.unbranched.get(filter)?.push(chain)) fan.unbranched.set(filter, [chain])
}

/** What `slot` becomes without a chain. `twin` was planned from the same term of the same filter as that chain. */
export function withoutChain(slot: Slot, twin: Slot): Slot | undefined {
  const chains = chainsIn(slot)
  const filter = endOf(twin)
  if (chains) {
    // A filter is removed whole, so which of its chains goes first does not matter.
    const left = chains.toSpliced(
      chains.findIndex((chain) => endOf(chain) === filter),
      1,
    )
    return left.length > 1 ? new Bucket(left) : left[0]
  }
  const fan = asFan(slot)
  if (isBranching(twin)) {
    const branch = fan.find(twin.axis)!
    branch.update(twin, (behind) => withoutChain(behind!, twin.next))
    if (branch.isEmpty) fan.delete(branch)
  } else {
    const siblings = fan.unbranched!.get(filter)!
    siblings.pop()
    if (siblings.length === 0) fan.unbranched!.delete(filter)
    if (fan.unbranched!.size === 0) fan.unbranched = undefined
  }
  return fan.simplest()
}

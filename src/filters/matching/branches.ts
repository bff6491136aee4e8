import { absorb, finishHash } from '../normal-form/hash.js'
import { HashTable } from '../normal-form/hash-table.js'
import type { Point } from '../normal-form/intervals.js'
import type { Axis } from './axes.js'
import { BoxTree } from './box-tree.js'
import { BoxCheck, KeyCheck, MemberCheck, PrefixCheck } from './checks.js'
import type { Probe, Slot } from './probe.js'
import type { Slab } from './slab.js'

export type BranchingCheck = KeyCheck | PrefixCheck | MemberCheck | BoxCheck

/** Given what a slot holds, returns what it is to hold. Undefined is an empty slot. */
export type Change = (slot: Slot | undefined) => Slot | undefined

/** Makes the same kind of check, on one axis, for many chains at once. */
export interface Branch extends Slot {
  readonly axis: Axis
  readonly isEmpty: boolean
  /** Changes each slot that lies behind `check`. */
  update(check: BranchingCheck, change: Change): void
}

export const isBranching = (slot: Slot): slot is BranchingCheck =>
  slot instanceof KeyCheck || slot instanceof BoxCheck || slot instanceof PrefixCheck || slot instanceof MemberCheck

export function branchFor(check: BranchingCheck, slab: Slab): Branch {
  if (check instanceof KeyCheck) return new KeyBranch(check.axis)
  if (check instanceof BoxCheck) return new BoxTree(check.axis, check.box.length / 2, slab)
  return check instanceof PrefixCheck ? new PrefixBranch(check.axis) : new MemberBranch(check.axis)
}

abstract class SlotsByKey extends HashTable<Point, Slot> {
  get isEmpty(): boolean {
    return this.size === 0
  }

  protected change(key: Point, change: Change): void {
    const before = this.get(key)
    const after = change(before)
    if (!after) this.delete(key)
    else if (after !== before) this.set(key, after)
  }
}

class KeyBranch extends SlotsByKey implements Branch {
  constructor(readonly axis: Axis<Point>) {
    super()
  }

  collect(probe: Probe): void {
    const value = this.axis.valueIn(probe)
    if (value !== null) this.get(value)?.collect(probe)
  }

  update({ keys }: KeyCheck, change: Change): void {
    for (const key of typeof keys === 'object' ? keys : [keys]) this.change(key, change)
  }
}

class MemberBranch extends SlotsByKey implements Branch {
  constructor(readonly axis: Axis<ReadonlySet<Point>>) {
    super()
  }

  collect(probe: Probe): void {
    const members = this.axis.valueIn(probe)
    if (members === null) return
    if (members.size <= 4 * this.size) for (const member of members) this.get(member)?.collect(probe)
    else for (const member of this.keys()) if (members.has(member)) this.get(member)!.collect(probe)
  }

  update({ member }: MemberCheck, change: Change): void {
    this.change(member, change)
  }
}

/** Hashes the text in one pass, looking it up at each length that some prefix has. */
class PrefixBranch extends SlotsByKey implements Branch {
  private readonly prefixesOfLength = new Map<number, number>()
  private lengths: number[] = []

  constructor(readonly axis: Axis<string>) {
    super()
  }

  collect(probe: Probe): void {
    const text = this.axis.valueIn(probe)
    if (text === null) return
    let state = 0
    let at = 0
    for (const length of this.lengths) {
      if (length > text.length) return
      for (; at < length; at++) state = absorb(state, text.charCodeAt(at))
      const hash = finishHash(state)
      if (this.mayHave(hash)) this.get(text.slice(0, length), hash)?.collect(probe)
    }
  }

  update({ prefix }: PrefixCheck, change: Change): void {
    const others = (this.prefixesOfLength.get(prefix.length) ?? 0) - this.size
    this.change(prefix, change)
    if (others + this.size > 0) this.prefixesOfLength.set(prefix.length, others + this.size)
    else this.prefixesOfLength.delete(prefix.length)
    if (this.lengths.length !== this.prefixesOfLength.size) {
      this.lengths = [...this.prefixesOfLength.keys()].sort((a, b) => a - b)
    }
  }
}

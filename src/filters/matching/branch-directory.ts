import { readStep } from '../paths.js'
import type { Axis } from './axes.js'
import type { Branch } from './branches.js'
import type { Probe } from './probe.js'

/** With more fields than this to look for, it is quicker to go through those that the event has. */
const FEW_FIELDS = 6

/** Branches filed under the fields that they read, so that an event costs nothing for the fields that it lacks. */
export class BranchDirectory {
  private branches: Map<Axis, Branch> | undefined = undefined
  private fields: Map<string, BranchDirectory> | undefined = undefined

  get isEmpty(): boolean {
    return !this.branches?.size && !this.fields?.size
  }

  find(axis: Axis, depth = 0): Branch | undefined {
    const field = axis.path[depth]
    return typeof field === 'string' ? this.fields?.get(field)?.find(axis, depth + 1) : this.branches?.get(axis)
  }

  add(branch: Branch, depth = 0): void {
    const field = branch.axis.path[depth]
    if (typeof field === 'string') {
      this.fields ??= new Map()
      if (!this.fields.has(field)) this.fields.set(field, new BranchDirectory())
      this.fields.get(field)!.add(branch, depth + 1)
    } else {
      this.branches ??= new Map()
      this.branches.set(branch.axis, branch)
    }
  }

  delete(axis: Axis, depth = 0): void {
    const field = axis.path[depth]
    if (typeof field === 'string') {
      const inner = this.fields!.get(field)!
      inner.delete(axis, depth + 1)
      if (inner.isEmpty) this.fields!.delete(field)
    } else this.branches!.delete(axis)
  }

  /** `value` is the part of the event's data at which this directory stands. Only one with fields reads it. */
  collect(probe: Probe, value: unknown): void {
    if (this.branches) for (const branch of this.branches.values()) branch.collect(probe)
    if (!this.fields || typeof value !== 'object' || value === null || Array.isArray(value)) return
    if (this.fields.size > FEW_FIELDS) {
      for (const field of Object.keys(value)) {
        const inner = this.fields.get(field)
        inner?.collect(probe, inner.fields && readStep(value, field))
      }
      return
    }
    for (const [field, inner] of this.fields) {
      const held = readStep(value, field)
      if (held !== null) inner.collect(probe, held)
    }
  }
}

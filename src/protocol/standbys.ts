import * as z from 'zod'
import { CovercastError } from './errors.js'
import { logIdOf } from './position.js'

export const STANDBYS_LIMIT = 8
export const ADDRESS_LIMIT = 500

export const standbysSchema = z.object({ standbys: z.array(z.string().max(ADDRESS_LIMIT)).max(STANDBYS_LIMIT) })

/** The addresses that a broker has said its log may move to. A caller tries them beside those that it was given. */
export class Standbys {
  private addresses: readonly string[] = []
  private logId = ''

  /** `address` is where the broker is now, and where it may come back as a standby. */
  learn(address: string, epoch: string, standbys: readonly string[]): void {
    this.addresses = [address, ...standbys]
    this.logId = logIdOf(epoch)
  }

  has(address: string): boolean {
    return this.addresses.includes(address)
  }

  beside(given: readonly string[]): string[] {
    return [...new Set([...given, ...this.addresses])]
  }

  /** From here, an address that nobody gave could lead to some other broker. */
  check(address: string, epoch: string, given: readonly string[]): void {
    if (given.includes(address) || logIdOf(epoch) === this.logId) return
    throw new CovercastError('unreachable', `The broker at ${address} is not the standby that was expected there.`)
  }
}

import { CovercastError } from '../protocol/errors.js'
import { abridged, nearMiss } from './source.js'

/**
 * Makes the check that refuses a misspelt option of a library call, which would otherwise be ignored. The compiler holds
 * `names` to the type, so an option cannot be added to one alone.
 */
export function optionCheck<Options>(call: string, names: Record<keyof Options, true>): (options: unknown) => void {
  const known = Object.keys(names)
  const refusal = (reason: string) => new CovercastError('bad_request', `${call} ${reason}`)
  return (options) => {
    if (options === undefined || options === null) return
    if (typeof options !== 'object') throw refusal(`takes its options as an object, not a ${typeof options}.`)
    for (const name in options) {
      if (Object.hasOwn(names, name)) continue
      const meant = known.find((each) => each === `${name}Ms`) ?? nearMiss(name, known)
      const hint = meant ? `did you mean "${meant}"?` : `it takes ${known.join(', ')}.`
      throw refusal(`has no option "${abridged(name)}"; ${hint}`)
    }
  }
}

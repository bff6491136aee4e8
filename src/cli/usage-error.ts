import { CovercastError } from '../protocol/errors.js'

/** The command cannot do what its arguments ask. */
export class UsageError extends CovercastError {
  constructor(message: string, options?: ErrorOptions) {
    super('usage', message, options)
  }
}

import { messageOf } from '../protocol/errors.js'
import { type Json, parseJson } from '../protocol/json.js'
import { UsageError } from './usage-error.js'

/** The data in an argument that should be JSON. */
export function dataIn(json: string): Json {
  try {
    return parseJson(json)
  } catch (error) {
    const hint = /^[^{]*\.(csv|tsv|\w*json\w*|gz)$/i.test(json) ? `For a file, write --file ${json}` : messageOf(error)
    throw new UsageError(`The data is not JSON. ${hint}`, { cause: error })
  }
}

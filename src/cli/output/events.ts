import type { Event } from '../../client/event.js'
import { enveloped, onOneLine } from '../../client/event-text.js'
import { parseJson } from '../../protocol/json.js'
import { type OutputOptions, printers } from './printer.js'

export interface EventOutputOptions extends OutputOptions {
  readonly envelope?: boolean
}

/** Whether events are printed as they are, and so need not be decoded. */
export function isVerbatim(options: EventOutputOptions): boolean {
  return !options.envelope && !isReshaped(options)
}

const isReshaped = ({ format, fields }: OutputOptions): boolean => format === 'csv' || format === 'table' || !!fields

/** In JSON Lines, each event's data is printed as it was published. */
export async function eventPrinter(options: EventOutputOptions): Promise<(events: readonly Event[]) => string> {
  const textOf = options.envelope ? enveloped : (event: Event) => event.json
  if (isReshaped(options)) {
    const print = (await printers(options))()
    return (events) => print(events.map((event) => parseJson(textOf(event))))
  }
  return (events) => {
    let text = ''
    for (const event of events) text += `${onOneLine(textOf(event))}\n`
    return text
  }
}

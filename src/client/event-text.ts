import type { Event } from './event.js'

/** The event as one JSON object, with its data as it was published. */
export function enveloped({ json, data: _data, timeMs: _timeMs, ...envelope }: Event): string {
  return `${JSON.stringify(envelope).slice(0, -1)},"data":${json}}`
}

/** In JSON a line break can only be space between tokens. */
export function onOneLine(json: string): string {
  return json.includes('\n') || json.includes('\r') ? json.replace(/[\r\n]\s*/g, '') : json
}

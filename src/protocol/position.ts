import * as z from 'zod'
import type { Block } from './block.js'

const position = z.int().nonnegative()

/** A place in one log: every event up to and including `position` is behind it. The first event is at 1. */
export const placeSchema = z.object({ epoch: z.string().max(100), position })
export type Place = z.infer<typeof placeSchema>

/** A reader's place in each log, by the name of the log's broker. */
export const cursorSchema = z.array(z.tuple([z.string(), placeSchema]))
export type Cursor = z.infer<typeof cursorSchema>

/** Where a read begins: after a place, at the first event stamped at or after a time, or at the head. */
export const startSchema = z.union([placeSchema, z.object({ stamp: z.number() }), z.literal('head')])
export type Start = z.infer<typeof startSchema>

/** Events that are gone: those of `type` (or of any, if absent) at positions `from` to `to` of `source`'s log. */
export const gapSchema = z.object({
  source: z.string(),
  type: z.string().optional(),
  from: position,
  to: position,
  reason: z.enum(['retention', 'damaged', 'restored', 'replaced', 'forgotten']),
  /** No lost event was stamped later than this. */
  stamp: z.number(),
})
export type Gap = z.infer<typeof gapSchema>

/** A gap, with the epoch of the read that found it. */
export const foundGapSchema = gapSchema.extend({ epoch: placeSchema.shape.epoch })
export type FoundGap = z.infer<typeof foundGapSchema>

/**
 * Whether a gap is one that was found before, or that one grown. A log that is wiped or restored gives its positions
 * again to other events, so in another epoch it must end at the very same event.
 */
export function continues(gap: FoundGap, known: FoundGap): boolean {
  if (gap.source !== known.source || gap.type !== known.type || gap.reason !== known.reason) return false
  return gap.epoch === known.epoch ? gap.from <= known.to : gap.to === known.to && gap.stamp === known.stamp
}

/** A log's stamp clock now, with the forward steps it has made (restarts too) as [stamp after, size], oldest first. */
export const readingSchema = z.object({ stamp: z.number(), steps: z.array(z.tuple([z.number(), z.number()])) })
export type Reading = z.infer<typeof readingSchema>

/** A stamp no later than the one which the log would have given `ageMs` before `reading` was taken. */
export function stampBefore(reading: Reading, ageMs: number): number {
  // Two machines' clocks tick at slightly different rates.
  let stamp = reading.stamp - Math.ceil(Math.max(0, ageMs) * 1.001)
  for (const [at, sizeMs] of reading.steps.toReversed()) if (at >= stamp) stamp -= sizeMs
  return stamp
}

export const spanSchema = z.object({
  epoch: z.string().max(100),
  after: position,
  to: position,
  gaps: z.array(gapSchema).optional(),
  /** Present when the events were read back from the log, and absent when they are live. */
  reading: readingSchema.optional(),
  /** More was in the log when this was read. */
  more: z.boolean().optional(),
})
export type Span = z.infer<typeof spanSchema>

/** "Of positions (after, to] of one log, these are all the events that you asked for." */
export interface Stretch extends Span {
  block: Block
}

/** An epoch starts with its log's id, which only a wiped disk or a restart in memory changes. */
export function logIdOf(epoch: string): string {
  const dot = epoch.indexOf('.')
  return dot < 0 ? epoch : epoch.slice(0, dot)
}

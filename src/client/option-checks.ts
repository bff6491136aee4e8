import { optionCheck } from '../filters/option-names.js'
import type { PublishOptions } from './event.js'
import type { RequestOptions } from './requests.js'
import type { SubscribeOptions } from './subscribe-options.js'
import type { ReadOptions } from './subscription.js'

export const checkPublishOptions = optionCheck<PublishOptions>('publish', {
  subject: true,
  id: true,
  time: true,
  timeMs: true,
  deleted: true,
  replyTo: true,
  encoding: true,
  qos: true,
  mqtt: true,
  copyOf: true,
  cloudEvent: true,
})

export const checkSubscribeOptions = optionCheck<SubscribeOptions>('subscribe', {
  since: true,
  cursor: true,
  signal: true,
  onGap: true,
  raw: true,
  snapshot: true,
  slow: true,
  key: true,
  keep: true,
  durable: true,
  group: true,
  ack: true,
  ackTimeout: true,
  maxTries: true,
  deadLetter: true,
  prefetch: true,
})

const asking = { subject: true, time: true, timeoutMs: true, signal: true } as const
export const checkRequestOptions = optionCheck<RequestOptions>('request', asking)
export const checkRequestAllOptions = optionCheck<RequestOptions & { count: number }>('requestAll', {
  ...asking,
  count: true,
})

export const checkWatchOptions = optionCheck<Omit<ReadOptions, 'raw'>>('watch', { signal: true, onGap: true })
export const checkApplyOptions = optionCheck<{ dryRun: boolean }>('apply', { dryRun: true })

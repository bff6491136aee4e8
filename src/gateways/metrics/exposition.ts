import { collectDefaultMetrics, type Metric, Registry } from 'prom-client'
import * as z from 'zod'
import type { BrokerNode } from '../../broker-node/broker-node.js'
import { call } from '../../protocol/circuits.js'
import { within } from '../../protocol/clock.js'
import { captureInfoSchema, type SinkInfo, sinkInfoSchema } from '../../protocol/connectors.js'
import { type DurableInfo, durableInfoSchema } from '../../protocol/durables.js'
import { queryInfoSchema } from '../../protocol/queries.js'
import type { Status } from '../../protocol/status.js'
import {
  connectorFamilies,
  consumerFamilies,
  durableFamilies,
  linkFamilies,
  queryFamilies,
  trafficFamilies,
} from './families.js'
import type { Family } from './family.js'

const COUNT_WAIT_MS = 2000
/** Counting a long backlog is dear, so a count stands for this many times as long as it took. */
const COUNT_REST = 50

/** One for the process, however many brokers it has: its observers cannot be stopped. */
const processRegistry = new Registry()
collectDefaultMetrics({ register: processRegistry, eventLoopMonitoringPrecision: 20 })

/** A broker's metrics in Prometheus's format. No label is a type, a subject, a filter, or a query's or a client's name. */
export class Exposition {
  private durables: DurableInfo[] = []
  private sinks: SinkInfo[] = []
  private counting: Promise<void> | undefined
  private nextCountAtMs = 0

  constructor(private readonly node: BrokerNode) {}

  async scrape(status: Status): Promise<{ contentType: string; text: string }> {
    const { node } = this
    const [links, consumers, queries, captures] = await Promise.all([
      linkFamilies(node, status.links),
      consumerFamilies(node.router),
      this.listOf('query.here', queryInfoSchema),
      this.listOf('captures.here', captureInfoSchema),
      within(node.clock, COUNT_WAIT_MS, this.countBacklogs()),
    ])
    const families = [
      trafficFamilies(node, status),
      links,
      consumers,
      durableFamilies(this.durables),
      queryFamilies(queries),
      connectorFamilies(captures, this.sinks),
    ]
    const registry = Registry.merge([processRegistry])
    for (const family of families.flat()) registry.registerMetric(metricOf(family))
    return { contentType: registry.contentType, text: await registry.metrics() }
  }

  private async countBacklogs(): Promise<void> {
    const { clock } = this.node
    const startMs = clock.monotonic()
    if (startMs < this.nextCountAtMs) return
    this.counting ??= Promise.all([
      this.listOf('durables.here', durableInfoSchema),
      this.listOf('sinks.here', sinkInfoSchema),
    ])
      .then(([durables, sinks]) => {
        this.durables = durables
        this.sinks = sinks
        if (durables.length + sinks.length > 0)
          this.nextCountAtMs = startMs + (clock.monotonic() - startMs) * COUNT_REST
      })
      .finally(() => {
        this.counting = undefined
      })
    await this.counting
  }

  private async listOf<Item>(service: string, schema: z.ZodType<Item>): Promise<Item[]> {
    return (await call(this.node.router.services.open, { service }, z.array(schema))).value
  }
}

/** A registry needs only `get`. The library's own histogram could not take a batch at once, or counts from before it was loaded. */
function metricOf({ type, name: bare, help, samples }: Family): Metric {
  const name = `covercast_${bare}`
  const values = samples.map(({ value, labels = {}, suffix = '' }) => ({ metricName: name + suffix, labels, value }))
  return { name, get: async () => ({ name, help, type, values }) } as unknown as Metric
}

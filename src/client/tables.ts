import { CovercastError } from '../protocol/errors.js'
import { stringifyJson } from '../protocol/json.js'
import type { Cursor } from '../protocol/position.js'
import { type TablePage, tablePageSchema } from '../protocol/tables.js'
import type { BrokerConnection } from './broker-connection.js'
import type { Client } from './client.js'
import { type Event, eventsOf } from './event.js'
import type { LiveSubscriptions } from './live-subscriptions.js'
import { checkWatchOptions } from './option-checks.js'
import type { ReadOptions, Subscription } from './subscription.js'

/** A table's rows that pass some filter, by key. */
type View = Map<string, Event>

/** The tables of the whole network. They are made with `queries.apply('CREATE TABLE …')`. */
export class Tables {
  constructor(
    private readonly client: Client,
    private readonly connection: BrokerConnection,
    private readonly live: LiveSubscriptions,
  ) {}

  /**
   * The rows that pass the filter, as of one moment. They show what was published before the call.
   *
   * @example const [limit] = await client.tables.get('limits', "machine = 'm1'")
   */
  async get<Row = Record<string, unknown>>(name: string, filter = ''): Promise<Row[]> {
    const { view } = await this.read(name, filter)
    return [...view.values()].map(({ data }) => data as Row)
  }

  /**
   * The rows that pass the filter, marked `snapshot`, and then every change to them, with no gap or repeat.
   * A row that is deleted, or no longer passes, comes as it last was, marked `deleted`.
   */
  async watch<Row = Record<string, unknown>>(
    name: string,
    filter = '',
    options: Omit<ReadOptions, 'raw'> = {},
  ): Promise<Subscription<Event<Row>>> {
    checkWatchOptions(options)
    const { view, cursor } = await this.read(name, filter)
    const follow = filter.trim() === '' ? isChange : await followerOf(view, filter)
    options.signal?.throwIfAborted()
    // The broker cannot filter these: it would keep back the very change that takes a row out of the view.
    const changes = this.live.add({ types: [name], filter: '', cursor }, options)
    changes.sealer = this.connection.sealer
    await changes.starting?.promise
    const snapshot = [...view.values()].map((row) => ({ ...row, snapshot: true }))
    return watching(snapshot, changes, follow) as Subscription<Event<Row>>
  }

  /** Publishes rows to the one type that the table is made from, and resolves once they are stored. */
  async load(name: string, rows: Iterable<unknown> | AsyncIterable<unknown>): Promise<void> {
    const type = await this.inputOf(name)
    const failures: unknown[] = []
    // Rows of one batch share a promise.
    const unsettled = new Set<Promise<void>>()
    for await (const row of rows) {
      const stored = this.client.publish(type, row)
      if (!unsettled.has(stored)) {
        unsettled.add(stored)
        void stored.catch((error) => failures.push(error)).then(() => unsettled.delete(stored))
      }
      await this.client.ready()
      if (failures.length > 0) break
    }
    await Promise.allSettled(unsettled)
    if (failures.length > 0) throw failures[0]
  }

  /** The type to which a table's new rows are published. */
  async inputOf(name: string): Promise<string> {
    const { kind, inputs } = await this.client.queries.show(name)
    if (kind !== 'table') throw new CovercastError('bad_request', `"${name}" is a query, not a table.`)
    const [input, ...others] = inputs
    const isResult = (await this.client.queries.list()).some((query) => query.name === input)
    if (input !== undefined && others.length === 0 && !isResult) return input
    const sources = inputs.map((type) => `"${type}"`).join(' and ')
    throw new CovercastError(
      'bad_request',
      `The table "${name}" is worked out from ${sources}, so it cannot be loaded.`,
    )
  }

  private async read(name: string, filter: string): Promise<{ view: View; cursor: Cursor }> {
    const view: View = new Map()
    const { sealer } = this.connection
    for (let page: TablePage | undefined; ; ) {
      const args = { name, filter: sealer?.conceal([name], filter) ?? filter, after: page?.to }
      const { value, block } = await this.connection.call({ service: 'tables.read', args }, tablePageSchema)
      page = value
      for (const subject of page.gone) view.delete(subject)
      for (const row of eventsOf(block, [...block.positions.keys()], page.host, false)) {
        sealer?.open(row)
        view.set(row.subject!, row)
      }
      if (!page.more) return { view, cursor: [[page.host, page.to]] }
    }
  }
}

/** What a watcher is to be told of an event, if anything. */
type Follow = (event: Event) => Event[]

const isChange: Follow = (event) => (event.subject === undefined ? [] : [event])

async function followerOf(view: View, text: string): Promise<Follow> {
  const filter = (await import('../filters/filter.js')).compileFilter(text)
  return (change) => {
    const { subject } = change
    if (subject === undefined) return []
    if (!change.deleted && filter.matches(change.data, change)) {
      view.set(subject, change)
      return [change]
    }
    const before = view.get(subject)
    if (!before) return []
    view.delete(subject)
    const data = { ...(before.data as object), _deleted: true }
    return [{ ...change, data, json: stringifyJson(data), deleted: true }]
  }
}

function watching(snapshot: Event[], changes: Subscription, follow: Follow): Subscription {
  async function* batches(): AsyncGenerator<Event[]> {
    try {
      if (snapshot.length > 0) yield snapshot.splice(0)
      for await (const events of changes.batches()) {
        const told = events.flatMap(follow)
        if (told.length > 0) yield told
      }
    } finally {
      await changes.close()
    }
  }
  return {
    batches,
    close: () => changes.close(),
    async forEach(handle) {
      for await (const events of batches()) for (const event of events) handle(event)
    },
    async *[Symbol.asyncIterator]() {
      for await (const events of batches()) yield* events
    },
  }
}

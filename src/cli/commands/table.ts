import { type BrokerOptions, withClient } from '../broker.js'
import { openInput } from '../files/input-file.js'
import { type OutputOptions, printers } from '../output/printer.js'
import { stopRequested } from '../signals.js'
import { say, write } from '../terminal.js'
import type { PubOptions } from './pub.js'
import { publishFile } from './pub-file.js'

type ReadingOptions = BrokerOptions & OutputOptions

export async function get(name: string, filter: string | undefined, options: ReadingOptions): Promise<void> {
  const print = (await printers(options))()
  await withClient(options, async (client) => write(print(await client.tables.get(name, filter))))
}

export async function watch(name: string, filter: string | undefined, options: ReadingOptions): Promise<void> {
  const print = (await printers(options))()
  // Columns are set by the first rows, and a deletion that showed in none would look like a row.
  const showsMarks = options.format !== 'jsonl'
  await withClient(options, async (client) => {
    const changes = await client.tables.watch(name, filter, { signal: stopRequested() })
    say('subscribed')
    for await (const events of changes.batches()) {
      const rows = events.map(({ data, snapshot = false, deleted = false }) =>
        showsMarks
          ? { ...data, _snapshot: snapshot, _deleted: deleted }
          : snapshot
            ? { ...data, _snapshot: true }
            : data,
      )
      await write(print(rows))
    }
  })
}

export async function load(name: string, file: string, options: PubOptions): Promise<void> {
  await withClient(options, async (client) => {
    const type = await client.tables.inputOf(name)
    await publishFile(client, type, await openInput(file, options, say), options)
  })
}

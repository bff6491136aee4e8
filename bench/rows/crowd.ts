// What a process that holds many clients does. Each has a connection and a subscription of its own.
import { type Client, connect, type Subscription } from 'covercast'

const AT_ONCE = 4
const members: { client: Client; id: number; events: AsyncIterator<unknown> }[] = []

export async function join(address: string, firstId: number, count: number): Promise<void> {
  let next = firstId
  const joinInTurn = async (): Promise<void> => {
    while (next < firstId + count) {
      const id = next++
      const client = await connect(address, { timeoutMs: 30_000 })
      const subscription: Subscription = await client.subscribe('notes', `recipient = ${id} OR everyone = TRUE`)
      members.push({ client, id, events: subscription[Symbol.asyncIterator]() })
    }
  }
  await Promise.all(Array.from({ length: AT_ONCE }, joinInTurn))
}

/** Each sends a note to the next of `total`. */
export async function passNotes(total: number): Promise<void> {
  await Promise.all(members.map(({ client, id }) => client.publish('notes', { recipient: (id + 1) % total })))
}

/** Waits for each client's next event, and returns how many there were. */
export async function receive(): Promise<number> {
  const results = await Promise.all(members.map(({ events }) => events.next()))
  return results.filter(({ done }) => !done).length
}

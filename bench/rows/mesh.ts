import { setTimeout } from 'node:timers/promises'
import { connect } from 'covercast'

/** Waits until the broker at `address` can reach that many, itself included. */
export async function awaitMesh(address: string, brokers: number): Promise<void> {
  const client = await connect(address)
  const deadline = AbortSignal.timeout(30_000)
  while ((await client.status()).brokers.length < brokers) await setTimeout(20, null, { signal: deadline })
  await client.close()
}

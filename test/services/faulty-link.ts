import { once } from 'node:events'
import { type AddressInfo, connect, createServer, type Server, type Socket } from 'node:net'
import { onTestFinished } from 'vitest'
import type { Cluster } from './cluster.js'

/** The message that ends a statement's transaction. */
const SYNC_BYTES = 5

/** A way to a database that mishandles the next statement to hold some text. */
export async function faultyLink(cluster: Cluster) {
  let fault: { mark: string; strike(statement: Buffer, near: Socket, far: Socket): void } | undefined
  const server = createServer((near) => {
    const far = connect(cluster.port, '127.0.0.1')
    for (const socket of [near, far]) {
      socket.setNoDelay().on('error', () => {})
      socket.on('close', () => [near, far].map((each) => each.destroy()))
    }
    far.pipe(near)
    near.on('data', (bytes) => {
      const struck = fault && bytes.includes(fault.mark) ? fault : undefined
      if (!struck) return void far.write(bytes)
      fault = undefined
      link.faults++
      struck.strike(bytes, near, far)
    })
  })
  onTestFinished(() => void server.close())
  const link = {
    url: await listening(server),
    faults: 0,
    resume() {},
    lose(part: 'request' | 'answer', mark: string) {
      const strike = (statement: Buffer, near: Socket, far: Socket): void => {
        if (part === 'request') return void near.destroy()
        let answer = ''
        far.unpipe(near).resume().write(statement)
        far.on('data', (bytes) => {
          answer += bytes
          if (answer.includes('SELECT 1')) near.destroy()
        })
      }
      fault = { mark, strike }
    },
    /** The server runs the statement, and keeps its locks until `resume`. */
    stallBeforeSync(mark: string) {
      const strike = (statement: Buffer, _near: Socket, far: Socket): void => {
        far.write(statement.subarray(0, -SYNC_BYTES))
        link.resume = () => void far.write(statement.subarray(-SYNC_BYTES))
      }
      fault = { mark, strike }
    },
  }
  return link
}

const TLS_REQUEST_BYTES = 8

/** A pooler in transaction mode with one session, for clients that take turns. Resolves with its URL. */
export async function sharingPooler(cluster: Cluster): Promise<string> {
  const far = connect(cluster.port, '127.0.0.1')
  const greeting: Buffer[] = []
  let asker: Socket
  let hasQueried = false
  far.on('data', (bytes) => {
    if (!hasQueried) greeting.push(bytes)
    asker.write(bytes)
  })
  const server = createServer((near) => {
    near.on('error', () => {})
    near.on('data', (bytes) => {
      const tag = String.fromCharCode(bytes[0]!)
      if (tag === 'X') return
      if (tag === '\0' && bytes.length === TLS_REQUEST_BYTES) return void near.write('N')
      if (tag === '\0' && hasQueried) return void near.write(Buffer.concat(greeting))
      hasQueried = tag !== '\0'
      asker = near
      far.write(bytes)
    })
  })
  onTestFinished(() => {
    far.destroy()
    server.close()
  })
  return listening(server)
}

async function listening(server: Server): Promise<string> {
  await once(server.listen(0, '127.0.0.1'), 'listening')
  return `postgres://postgres@127.0.0.1:${(server.address() as AddressInfo).port}/postgres`
}

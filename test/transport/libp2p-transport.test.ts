import { execFile } from 'node:child_process'
import { randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { type AddressInfo, connect, createServer, type Socket } from 'node:net'
import { promisify } from 'node:util'
import type { MessageStream } from '@libp2p/interface'
import { tcp } from '@libp2p/tcp'
import { multiaddr } from '@multiformats/multiaddr'
import { expect, onTestFinished, test, vi } from 'vitest'
import { type Connection, FRAME_LIMIT_BYTES } from '../../src/protocol/connection.js'
import { multiaddrOf, parseAddress } from '../../src/transport/address.js'
import { WINDOW_LIMIT_BYTES } from '../../src/transport/inbox.js'
import { createNode } from '../../src/transport/libp2p-node.js'
import { createTransport, generateIdentity, PROTOCOL } from '../../src/transport/libp2p-transport.js'
import { WITH_TYPESCRIPT } from '../runner/settings.js'

const until = (check: () => unknown) => vi.waitUntil(check, { timeout: 20_000, interval: 2 })

async function transport(privateKey?: Uint8Array) {
  const made = await createTransport({ privateKey })
  onTestFinished(() => made.stop())
  return made
}

function watch(connection: Connection) {
  const end = { connection, frames: [] as Buffer[], drains: 0, closes: [] as (Error | undefined)[] }
  connection.start({
    frame: (bytes) => end.frames.push(bytes),
    drained: () => end.drains++,
    closed: (error) => end.closes.push(error),
  })
  return end
}

async function listener(listen = '127.0.0.1:0', privateKey?: Uint8Array) {
  const server = await transport(privateKey)
  const accepted: ReturnType<typeof watch>[] = []
  const address = await server.listen(listen, (connection) => accepted.push(watch(connection)))
  const call = async (through = address) => {
    const count = accepted.length
    const near = watch(await (await transport()).dial(through))
    await until(() => accepted.length > count)
    return { near, far: accepted[count]! }
  }
  return { server, address, accepted, call }
}

async function plainServer(onSocket: (socket: Socket) => void) {
  const server = createServer((socket) => {
    socket.on('error', () => {})
    onTestFinished(() => void socket.destroy())
    onSocket(socket)
  }).listen(0, '127.0.0.1')
  onTestFinished(() => void server.close())
  await once(server, 'listening')
  return `127.0.0.1:${(server.address() as AddressInfo).port}`
}

/** Passes bytes on to `address`, and those going there through `forward`. */
function proxy(address: string, forward: (bytes: Buffer, onward: Socket) => void) {
  return plainServer((socket) => {
    const onward = connect(parseAddress(address)).on('error', () => {})
    onward.pipe(socket)
    socket.on('data', (bytes) => forward(bytes, onward)).on('close', () => onward.destroy())
  })
}

test('frames of every size arrive whole and in order, both ways', async () => {
  const { near, far } = await (await listener()).call()
  const sizes = [0, 1, 127, 128, 1199, 1200, 65_519, 65_536, 3, 300_000, FRAME_LIMIT_BYTES, 5]
  const frames = sizes.map((size) => randomBytes(size))
  for (const frame of frames) for (const end of [near, far]) end.connection.send(frame)
  await until(() => near.frames.length === sizes.length && far.frames.length === sizes.length)
  for (const end of [near, far]) expect(end.frames.every((frame, at) => frame.equals(frames[at]!))).toBe(true)
})

test('a paused reader holds the sender back, and an urgent frame passes the queue', async () => {
  const { near, far } = await (await listener()).call()
  far.connection.pause()
  for (let count = 0; count < 200; count++) near.connection.send(Buffer.alloc(100_000))
  await until(() => far.connection.receivedBytes > 250_000)
  for (let count = 1; count <= 20; count++) {
    far.connection.send(Buffer.from('the other way is open'))
    await until(() => near.frames.length === count)
  }
  expect(far.frames).toEqual([])
  expect(near.connection.queuedBytes).toBeGreaterThan(17_000_000)
  expect(near.drains).toBe(0)

  near.connection.send(Buffer.from('urgent'), true)
  far.connection.resume()
  await until(() => far.frames.length === 201 && near.drains > 0)
  expect(far.frames.findIndex((frame) => frame.length === 6)).toBeLessThan(30)
  expect(near.connection.queuedBytes).toBe(0)
})

test('a small frame is one TCP write, and is not answered', async () => {
  const { address, call } = await listener()
  const reads: number[] = []
  const { near, far } = await call(
    await proxy(address, (bytes, onward) => reads.push(bytes.length) && onward.write(bytes)),
  )
  far.connection.send(Buffer.from('the greetings are over'))
  await until(() => near.frames.length === 1)
  near.connection.send(Buffer.from('here too'))
  await until(() => far.frames.pop())
  reads.length = 0
  const before = near.connection.receivedBytes
  for (let count = 1; count <= 10; count++) {
    near.connection.send(Buffer.alloc(100))
    await until(() => far.frames.length === count)
  }
  expect(reads).toEqual(Array(10).fill(131))
  expect(near.connection.receivedBytes).toBe(before)
})

test('part of an encrypted message counts as traffic', async () => {
  const { address, call } = await listener()
  let allowedBytes = Number.POSITIVE_INFINITY
  const { near, far } = await call(
    await proxy(address, (bytes, onward) => {
      onward.write(bytes.subarray(0, allowedBytes))
      allowedBytes = Math.max(0, allowedBytes - bytes.length)
    }),
  )
  const before = far.connection.receivedBytes
  allowedBytes = 500
  near.connection.send(Buffer.alloc(60_000))
  await until(() => far.connection.receivedBytes === before + 500)
  expect(far.frames).toEqual([])
})

test('close sends what is queued, and each end is told once', async () => {
  const { near, far } = await (await listener()).call()
  for (let count = 0; count < 30; count++) near.connection.send(Buffer.alloc(100_000))
  near.connection.close()
  near.connection.send(Buffer.from('too late'))
  expect(near.closes).toEqual([])
  await until(() => near.closes.length > 0 && far.closes.length > 0)
  expect([far.frames.length, near.closes, far.closes]).toEqual([30, [undefined], [undefined]])
})

test('a frame sent just before a close reaches a caller that starts late', async () => {
  const server = await transport()
  const address = await server.listen('127.0.0.1:0', (connection) => {
    connection.send(Buffer.from('refused'))
    connection.close()
  })
  const connection = await (await transport()).dial(address)
  await server.stop()
  const near = watch(connection)
  await until(() => near.closes.length > 0)
  expect(near.frames.map(String)).toEqual(['refused'])
})

test('close gives up on a reader that never resumes', async () => {
  const { near, far } = await (await listener()).call()
  far.connection.pause()
  for (let count = 0; count < 100; count++) near.connection.send(Buffer.alloc(100_000))
  near.connection.close()
  await until(() => near.closes.length > 0)
  expect(far.connection.receivedBytes).toBeLessThan(3_000_000)
})

test('abort closes both ends', async () => {
  const { near, far } = await (await listener()).call()
  const error = new Error('enough')
  far.connection.pause()
  far.connection.abort(error)
  await until(() => near.closes.length > 0 && far.closes.length > 0)
  expect(far.closes).toEqual([error])
})

test.each([
  ['a length over the limit', [0x81, 0x80, 0x80, 0x10], /33554433 bytes/],
  ['a length that never ends', Array(20).fill(0xff), /length is unreadable/],
])('%s closes only that connection', async (_, bytes, reason) => {
  const { address, accepted, call } = await listener()
  const { near, far } = await call()
  const node = await createNode({ transports: [tcp()] })
  onTestFinished(() => node.stop())
  const stream = await node.dialProtocol(multiaddr(multiaddrOf(parseAddress(address))), PROTOCOL)
  stream.send(Uint8Array.from(bytes))
  await until(() => accepted[1]?.closes.length)
  expect(accepted[1]!.closes[0]!.message).toMatch(reason)
  near.connection.send(Buffer.from('still here'))
  await until(() => far.frames.length === 1)
})

test('a yamux message that claims gigabytes is not gathered', async () => {
  const node = await createNode({ transports: [tcp()] })
  onTestFinished(() => node.stop())
  const peer = await node.dial(multiaddr(multiaddrOf(parseAddress((await listener()).address))))
  const noise = (peer as unknown as { muxer: { maConn: MessageStream } }).muxer.maConn
  noise.maxWriteBufferLength = undefined
  noise.send(Buffer.from([0, 0, 0, 0, 0, 0, 0, 1, 0xff, 0, 0, 0]))
  noise.send(Buffer.alloc(3 * WINDOW_LIMIT_BYTES))
  await until(() => peer.status !== 'open')
  expect(node.getConnections()).toEqual([])
})

test('bytes changed on the way close the connection, and none are handed over', async () => {
  const { address, call } = await listener()
  let flip = 0
  const { near, far } = await call(
    await proxy(address, (bytes, onward) => {
      bytes[bytes.length - 1]! ^= flip
      onward.write(bytes)
    }),
  )
  flip = 1
  near.connection.send(Buffer.alloc(5000))
  await until(() => far.closes.length > 0)
  expect(far.frames).toEqual([])
  expect(far.closes[0]).toBeInstanceOf(Error)
})

test('a caller that speaks HTTP is dropped, and the next is served', async () => {
  const { address, accepted, call } = await listener()
  const socket = connect(parseAddress(address)).on('error', () => {})
  socket.resume().end('GET / HTTP/1.1\r\n\r\n'.repeat(20))
  await until(() => socket.closed)
  await call()
  expect(accepted).toHaveLength(1)
})

test('hundreds of dials at once each get a connection of their own', async () => {
  const { address, accepted } = await listener()
  const client = await transport()
  await Promise.all(Array.from({ length: 320 }, () => client.dial(address)))
  await until(() => accepted.length === 320)
  expect(accepted.flatMap(({ closes }) => closes)).toEqual([])
})

test('a key gives the same identity each time, and an address can demand it', async () => {
  const key = await generateIdentity()
  const [first, second, other] = [await listener('localhost:0', key), await listener(undefined, key), await listener()]
  const { remoteId } = (await first.call(`localhost:${parseAddress(first.address).port}`)).near.connection
  const naming = (address: string) => multiaddrOf({ ...parseAddress(address), peerId: remoteId })
  expect((await second.call(naming(second.address))).near.connection.remoteId).toBe(remoteId)
  await expect(other.call(naming(other.address))).rejects.toThrow(/another identity/)
  await expect(first.server.dial(first.address)).rejects.toMatchObject({
    code: 'itself',
    message: expect.stringMatching(/own identity/),
  })
})

test('a port in use, a closed port and a stranger each give one clear line', async () => {
  const { server, address, call } = await listener()
  await expect(listener(address)).rejects.toThrow(/^Cannot listen on 127.0.0.1:\d+: the port is in use.*$/)
  await server.stop()
  await expect(call()).rejects.toThrow(/^Cannot reach a broker at 127.0.0.1:\d+: nothing is listening.*$/)
  const web = await plainServer((socket) => socket.end('HTTP/1.1 400 Bad Request\r\n\r\n'))
  await expect(call(web)).rejects.toThrow(/^Cannot reach .* does not answer as a Covercast broker.*$/)
})

test('a dial that nothing answers gives up, and at once if the transport stops', async () => {
  const silent = await plainServer(() => {})
  const [patient, stopping] = [await transport(), await transport()]
  const outcomes = Promise.all([
    expect(patient.dial(silent)).rejects.toThrow(/no answer in 4 s/),
    expect(stopping.dial(silent)).rejects.toThrow(/has stopped/),
  ])
  await stopping.stop()
  await outcomes
})

test('a stopped transport leaves no socket or timer behind', async () => {
  const script = `
    import { createTransport } from './src/transport/libp2p-transport.ts'
    const [server, client] = [await createTransport(), await createTransport()]
    const connection = await client.dial(await server.listen('127.0.0.1:0', () => {}))
    connection.send(Buffer.alloc(10))
    await Promise.all([server.stop(), client.stop()])
    const held = () => process.getActiveResourcesInfo().filter((kind) => /TCP|Timeout/.test(kind))
    setTimeout(() => process.stdout.write(held().join()), 500).unref()`
  const { stdout } = await promisify(execFile)(process.execPath, [WITH_TYPESCRIPT, '--input-type=module', '-e', script])
  expect(stdout).toBe('')
})

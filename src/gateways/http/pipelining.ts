import type { ServerResponse } from 'node:http'
import { Socket } from 'node:net'

const queued = new WeakMap<Socket, Set<ServerResponse>>()

/**
 * A pipelined response has no socket until those before it are sent. If the connection breaks first, Node never closes
 * it, and all that its request holds would stay held.
 */
export function closeWithConnection(socket: Socket, response: ServerResponse): void {
  if (response.socket) return
  if (!queued.has(socket)) {
    queued.set(socket, new Set())
    socket.once('close', () => {
      for (const each of queued.get(socket)!) each.assignSocket(new Socket().destroy())
    })
  }
  queued.get(socket)!.add(response)
  response.once('socket', () => queued.get(socket)!.delete(response))
}

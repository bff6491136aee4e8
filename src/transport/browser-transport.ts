import type { Connection as PeerConnection } from '@libp2p/interface'
import type { MessageSocket } from '../protocol/connection.js'
import { Libp2pDialler } from './libp2p-dialler.js'

declare const WebSocket: new (url: string) => MessageSocket & { onopen: () => void; onerror: () => void }

// A browser does not tell a page why.
const NOT_OPENED =
  "the WebSocket did not open. Is that the broker's HTTP address, and does --allow-origin name this page?"

/** Dials URLs with the browser's own WebSocket. */
export class BrowserTransport extends Libp2pDialler {
  protected async reach(url: string, signal: AbortSignal): Promise<PeerConnection> {
    signal.throwIfAborted()
    const socket = new WebSocket(url)
    signal.addEventListener('abort', () => socket.close())
    await new Promise<void>((resolve, reject) => {
      socket.onopen = resolve
      socket.onerror = () => reject(new Error(NOT_OPENED))
    })
    return this.reachOver(socket, signal)
  }
}

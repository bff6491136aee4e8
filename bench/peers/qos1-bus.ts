import { connectAt } from './mqtt-socket.js'

export const connectBus = (address: string) => connectAt(address, 1)

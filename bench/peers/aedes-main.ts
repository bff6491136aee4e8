import { type AddressInfo, createServer } from 'node:net'
import { Aedes } from 'aedes'

const aedes = await Aedes.createBroker()
const server = createServer({ noDelay: true }, aedes.handle).listen(0, '127.0.0.1', () =>
  console.log(`listening on 127.0.0.1:${(server.address() as AddressInfo).port}`),
)

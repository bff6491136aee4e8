// HTTP in and server-sent events out, through one broker in memory, beside the library over TCP and WebSockets.
import { covercastCommand, serve, startServer } from '../harness/processes.js'
import { reportTiming } from '../harness/report.js'
import { size } from '../harness/size.js'
import { timeThrough } from './delivery.js'

const command = [covercastCommand, 'serve', '--memory', '--listen', '127.0.0.1:0']
const serveHttp = () => startServer(process.execPath, command, /HTTP is at (\S+)\s/)

console.log('  Publish and deliver:')
reportTiming(await timeThrough('HTTP, as JSON Lines', size(200_000), 'http', await serveHttp()))
reportTiming(await timeThrough('HTTP, a request an event', size(20_000), 'posts', await serveHttp()))
reportTiming(await timeThrough('The library over WebSockets', size(200_000), 'covercast', await serveHttp()))
reportTiming(await timeThrough('The library over TCP', size(200_000), 'covercast', await serve('--memory')))

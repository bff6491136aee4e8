// HTTP in and server-sent events out, through one broker in memory, beside the library over TCP and WebSockets.
import { serve, serveBy } from '../harness/processes.js'
import { reportTiming } from '../harness/report.js'
import { size } from '../harness/size.js'
import { timeThrough } from './delivery.js'

const serveHttp = () => serveBy('HTTP')

console.log('  Publish and deliver:')
reportTiming(await timeThrough('HTTP, as JSON Lines', size(200_000), 'http', await serveHttp()))
reportTiming(await timeThrough('HTTP, a request an event', size(20_000), 'posts', await serveHttp()))
reportTiming(await timeThrough('The library over WebSockets', size(200_000), 'covercast', await serveHttp()))
reportTiming(await timeThrough('The library over TCP', size(200_000), 'covercast', await serve('--memory')))

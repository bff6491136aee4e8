// Parsing an event and matching it against 100,000 filters, against parsing alone.
import { size } from '../harness/size.js'
import { measureMatching } from './matching.js'

await measureMatching(size(100_000), { floor: 5, target: 3 })

// Parsing an event and matching it against a million filters, against parsing alone; and the memory that they take.
import { size } from '../harness/size.js'
import { measureMatching } from './matching.js'

await measureMatching(size(1_000_000, 20_000), { floor: 10, target: 5 }, { floor: 1500, target: 500 })

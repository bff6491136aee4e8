import type { Request } from '../../protocol/circuits.js'
import { type Access, forbidden } from '../../security/access.js'
import { fitnessSchema } from '../queries/placement/orders.js'

/**
 * Throws unless a leaf may be sent this order for a part of a query. A query's text is shown only to a leaf that may
 * publish its results, and state, which stands for events and turns into results, only passes as those could.
 */
export function checkPartOrder({ service, args }: Request, access: Access): void {
  const order = service.startsWith('part.') ? fitnessSchema.safeParse(args).data : undefined
  if (!order) return
  const { name, inputs } = order.statement
  const writable = access.writable(name)
  if (writable === undefined) throw forbidden(access.principal, `publishing "${name}", the type of the results`)
  if (order.moves === 'out' && writable !== '') {
    throw forbidden(
      access.principal,
      `publishing all of "${name}", which it takes to move the query's state from there`,
    )
  }
  if (order.moves === 'in' && !access.readsAll(inputs, '')) {
    throw forbidden(access.principal, "reading all of the query's input, which it takes to move its state there")
  }
}

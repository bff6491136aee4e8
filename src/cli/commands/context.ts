import { connect } from '../../app/connect.js'
import { contextFrom, contextNamed, listContexts, readdress, removeContext } from '../../app/network/contexts.js'
import { currentContext, switchContext } from '../../app/network/current-context.js'
import { addressesOf, type BrokerOptions } from '../broker.js'
import { type ReportOptions, reportList } from '../output/reports.js'
import { say } from '../terminal.js'
import { UsageError } from '../usage-error.js'

export async function join(invitation: string, options: BrokerOptions): Promise<void> {
  const context = await contextFrom({ invitation }, ({ kind }) => {
    if (kind === 'broker' || kind === 'leaf') {
      throw new UsageError(`The invitation is for a ${kind}. Use: covercast serve --join ${invitation}`)
    }
  })
  // A broker must see the new key before the invitation expires.
  await (await connect(addressesOf(options), { context: context.name })).close()
  const addresses = addressesOf(options) ?? context.membership.addresses
  await readdress(context, addresses)
  await switchContext({ name: context.name, addresses })
  say(`Joined. Commands now use the context "${context.name}", and the invitation can be deleted.`)
}

export async function list(options: ReportOptions): Promise<void> {
  const current = (await currentContext())?.name
  const contexts = (await listContexts()).map(({ name, grant, membership }) => ({
    name,
    current: name === current,
    kind: grant.kind,
    addresses: membership.addresses,
  }))
  await reportList(contexts, options, 'There are no contexts.', (context) => ({
    ...context,
    current: context.current ? '*' : '',
    addresses: context.addresses.join(', '),
  }))
}

export async function use(name: string): Promise<void> {
  await switchContext({ name, addresses: (await contextNamed(name)).membership.addresses })
  say(`Commands now use the context "${name}".`)
}

export async function unset(): Promise<void> {
  await switchContext(undefined)
  say('Commands now go to the local broker.')
}

export async function remove(name: string): Promise<void> {
  await removeContext(name)
  say(`${name} is removed.`)
}

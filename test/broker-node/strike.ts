/** Brings a fault on one of the sites or links, and notes in `mends` how to end it. */
export function strike(net, mends, sites, links) {
  const { dice } = net
  const site = net[dice.pick(sites)]
  if (mends.has(site)) return
  const link = net.link(...dice.pick(links).split(' '))
  const [fault, mend] = dice.pick([
    [() => site.kill(), () => site.start()],
    [() => site.cutPower(), () => site.start()],
    [() => site.freeze(), () => site.thaw()],
    [() => link.cut(), () => link.heal()],
    [() => link.drop(), () => link.heal()],
    [() => (site.disk.full = true), () => (site.disk.full = false)],
  ])
  fault()
  mends.set(site, mend)
}

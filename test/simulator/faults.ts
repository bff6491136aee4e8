import type { MemoryStore } from '../../src/storage/memory-store.js'
import type { Backup, Model } from './model.js'
import type { Simulation } from './simulation.js'
import type { Site } from './site.js'
import type { Note } from './users.js'

/** Does some harm, and returns what undoes it. */
type Harm<Victim> = (victim: Victim) => (() => void) | undefined

/** Breaks links, brokers, clocks and disks at random. Each fault mends itself after a while. */
export class Faults {
  /** Brokers that keep a durable subscription or a query. Its promises end with their disks, so those are spared. */
  readonly keepers = new Set<string>()
  private readonly simulation: Simulation
  private readonly model: Model
  private readonly note: Note
  private readonly pairs: [string, string][]
  private readonly busy = new Set<string>()
  private readonly backups = new Map<Site, Backup & { contents: MemoryStore }>()
  /** Each run has only some kinds of fault, which reaches states that all kinds together would keep it from. */
  private readonly kinds: (() => void)[]

  /** `pairs` are the machines that have connections between them. */
  constructor(simulation: Simulation, model: Model, note: Note, pairs: [string, string][]) {
    this.simulation = simulation
    this.model = model
    this.note = note
    this.pairs = pairs
    const all = [...this.linkFaults(), ...this.linkFaults(), ...this.siteFaults()]
    this.kinds = [simulation.dice.pick(all), ...all.filter(() => simulation.dice.chance(0.3))]
  }

  get mended(): boolean {
    return this.busy.size === 0
  }

  strike(): void {
    this.simulation.dice.pick(this.kinds)()
  }

  private linkFaults(): (() => void)[] {
    const { simulation } = this
    const { dice } = simulation
    const harms: Record<string, (link: ReturnType<Simulation['link']>) => void> = {
      'is reset': (link) => link.reset(),
      'is cut': (link) => link.cut(),
      'drops all packets': (link) => link.drop(),
      'drops packets one way': (link) => dice.pick([link.forth, link.back]).stall(),
      'slows to 50 KB/s': (link) => link.shape({ bytesPerSecond: 50_000 }),
    }
    const onLink = ([what, harm]: [string, (typeof harms)[string]]) => {
      return () => {
        const pair = dice.pick(this.pairs)
        this.inflict(pair.join(' to '), what, () => {
          const link = simulation.link(...pair)
          harm(link)
          return () => {
            link.shape({ bytesPerSecond: Number.POSITIVE_INFINITY })
            link.heal()
          }
        })
      }
    }
    const partition = (): void => {
      const side = [...simulation.sites.keys()].filter(() => dice.chance(0.5))
      this.inflict('the network', `parts around ${side}`, () => {
        simulation.partition(side, dice.pick(['cut', 'drop'] as const))
        return () => simulation.heal()
      })
    }
    return [...Object.entries(harms).map(onLink), partition]
  }

  private siteFaults(): (() => void)[] {
    const { dice, sites } = this.simulation
    const harms: Record<string, Harm<Site>> = {
      'is killed': (site) => this.takeDown(site, () => site.kill()),
      'is stopped': (site) => {
        if (site.options.memory) return
        const stopped = site.node.stop()
        return () => stopped.then(() => this.takeDown(site, () => site.kill())())
      },
      'loses power': (site) => this.takeDown(site, () => site.cutPower()),
      'is frozen': (site) => {
        site.freeze()
        return () => site.thaw()
      },
      'has its clock stepped': (site) => {
        this.model.skewed = true
        site.skewMs += dice.pick([-1, 1]) * dice.pick([200, 5000, 3_600_000])
      },
      'has a slow disk': ({ disk }) => {
        const { commitMs, readMs } = disk
        Object.assign(disk, { commitMs: 1500, readMs: 300 })
        return () => Object.assign(disk, { commitMs, readMs })
      },
      'has a full disk': ({ disk }) => {
        disk.full = true
        return () => Object.assign(disk, { full: false })
      },
      'is backed up, or restored': (site) => this.backUpOrRestore(site),
      'is wiped, unless it keeps a durable or a query': (site) =>
        this.takeDown(site, () => site.kill(), !this.keepers.has(site.name)),
    }
    return Object.entries(harms).map(([what, harm]) => () => {
      const site = dice.pick([...sites.values()])
      this.inflict(site.name, what, () => harm(site))
    })
  }

  private takeDown(site: Site, end: () => void, wipe = Boolean(site.options.memory)): () => Promise<void> {
    end()
    if (wipe) {
      site.disk.wipe()
      this.backups.delete(site)
      this.model.erased(site.name)
    }
    return () => site.beginStart()
  }

  private backUpOrRestore(site: Site): (() => void) | undefined {
    if (site.options.memory || this.keepers.has(site.name)) return
    const backup = this.backups.get(site)
    if (!backup) {
      this.backups.set(site, { contents: site.disk.backup(), ...this.model.backUp() })
      return
    }
    this.note(`${site.name} goes back to when ${backup.order} events had been stored in all`)
    const start = this.takeDown(site, () => site.kill())
    site.disk.restore(backup.contents)
    this.model.erased(site.name, backup)
    return start
  }

  private inflict(victim: string, what: string, harm: () => (() => unknown) | undefined): void {
    if (this.busy.has(victim)) return
    const { dice, timeline } = this.simulation
    const durationMs = dice.between(0, dice.pick([20, 500, 3000, 12_000]))
    this.note(`${victim} ${what}, for ${durationMs} ms`)
    const mend = harm()
    if (!mend) return
    this.busy.add(victim)
    timeline.after(durationMs, async () => {
      try {
        await mend()
      } catch (error) {
        this.model.failure ??= error
      }
      this.note(`${victim} is mended`)
      this.busy.delete(victim)
    })
  }
}

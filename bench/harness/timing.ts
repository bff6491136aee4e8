import pidusage from 'pidusage'

export interface Timing {
  readonly name: string
  readonly events: number
  readonly wallMs: number
  /** Summed over every process that took part. */
  readonly cpuMs: number
  /** How `cpuMs` divides between those processes. */
  readonly cpuMsOf?: Record<string, number>
}

/** Times work done in this process. */
export async function time(name: string, events: number, work: () => unknown): Promise<Timing> {
  globalThis.gc?.()
  const cpuBefore = process.cpuUsage()
  const start = performance.now()
  await work()
  const wallMs = performance.now() - start
  const { user, system } = process.cpuUsage(cpuBefore)
  return { name, events, wallMs, cpuMs: (user + system) / 1000 }
}

/** Times work done by other processes, which must outlive it. */
export async function timeProcesses(
  name: string,
  events: number,
  processes: Record<string, { readonly pid: number }>,
  work: () => Promise<unknown>,
): Promise<Timing> {
  const pids = Object.values(processes).map(({ pid }) => pid)
  const before = await pidusage(pids)
  const start = performance.now()
  await work()
  const wallMs = performance.now() - start
  const after = await pidusage(pids)
  pidusage.clear()
  const spent = Object.entries(processes).map(
    ([role, { pid }]) => [role, after[pid]!.ctime - before[pid]!.ctime] as const,
  )
  return { name, events, wallMs, cpuMs: spent.reduce((sum, [, ms]) => sum + ms, 0), cpuMsOf: Object.fromEntries(spent) }
}

/** The fastest of several runs, which leaves out warming up and most of a busy machine's noise. */
export async function bestOf<Run extends Timing>(runs: number, run: () => Promise<Run>): Promise<Run> {
  const [best] = await inTurns(runs, { run, async finish() {} })
  return best as Run
}

/** One side of a comparison, with its processes started. */
export interface Contender {
  run(): Promise<Timing>
  /** Checks its totals, and stops its processes. */
  finish(): Promise<void>
}

/** The fastest run of each. They take turns, so that a spell of noise on the machine meets them all. */
export async function inTurns<Sides extends (Contender | undefined)[]>(
  runs: number,
  ...sides: Sides
): Promise<{ [At in keyof Sides]: Sides[At] extends Contender ? Timing : Timing | undefined }> {
  const best: (Timing | undefined)[] = []
  for (let done = 0; done < runs; done++) {
    for (const [at, side] of sides.entries()) {
      const timing = await side?.run()
      if (timing && timing.wallMs < (best[at]?.wallMs ?? Infinity)) best[at] = timing
    }
  }
  for (const side of sides) await side?.finish()
  return best as never
}

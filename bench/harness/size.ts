export const quick = Boolean(process.env.BENCH_QUICK)

/** The size to measure at, or the small one under `--quick`. */
export function size(full: number, small = Math.ceil(full / 10)): number {
  return quick ? small : full
}

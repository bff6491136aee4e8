export const quick = Boolean(process.env.BENCH_QUICK)

/** The size to measure at, or the small one under `--quick`. */
export function size(full: number, small = Math.ceil(full / 10)): number {
  return quick ? small : full
}

/** Whether `--only` lets this case of a row run. */
export function isChosen(name: string): boolean {
  return new RegExp(process.env.BENCH_ONLY ?? '', 'i').test(name)
}

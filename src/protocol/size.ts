const SIZE = /^(\d+(?:\.\d+)?) ?(?:([kmgt])(i?))?b$/i

/** Bytes in `500KB` or `1.5 GiB`; null for anything else. */
export function parseSize(text: string): number | null {
  const [, count, prefix, binary] = SIZE.exec(text) ?? []
  const power = prefix ? 'kmgt'.indexOf(prefix.toLowerCase()) + 1 : 0
  return count ? Math.floor(Number(count) * (binary ? 1024 : 1000) ** power) : null
}

export function byteSize(bytes: number): string {
  const units = ['B', 'kB', 'MB', 'GB', 'TB']
  const power = Math.min(Math.floor(Math.log10(bytes || 1) / 3), units.length - 1)
  return `${Number((bytes / 1000 ** power).toPrecision(3))} ${units[power]}`
}

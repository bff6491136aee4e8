/** The name that follows `prefix`, quoted, in a claim. A leaf can claim any text, so other text is just no such claim. */
export function nameClaimed(claim: string, prefix: string): string | undefined {
  if (!claim.startsWith(`${prefix}"`)) return undefined
  try {
    return JSON.parse(claim.slice(prefix.length))
  } catch {
    return undefined
  }
}

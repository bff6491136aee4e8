/** Work that is put off, and then done last first. */
function stack() {
  const cleanups = []
  return {
    add: (cleanup) => void cleanups.push(cleanup),
    async run() {
      while (cleanups.length > 0) await cleanups.pop()()
    },
  }
}

export const ofTest = stack()
export const ofFile = stack()

/** Runs it when the test ends. Concurrent tests use `afterFile`. */
export const later = ofTest.add
export const afterFile = ofFile.add

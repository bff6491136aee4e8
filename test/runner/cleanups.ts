/** Work that is put off, and then done last first. All of it is done, even if some fails. */
function stack() {
  const cleanups = []
  async function run() {
    try {
      await cleanups.pop()?.()
    } finally {
      if (cleanups.length > 0) await run()
    }
  }
  return { add: (cleanup) => void cleanups.push(cleanup), run }
}

export const ofTest = stack()
export const ofFile = stack()

/** Runs it when the test ends. Concurrent tests use `afterFile`. */
export const later = ofTest.add
export const afterFile = ofFile.add

import { existsSync } from 'node:fs'
import { delimiter, join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { isInstalled, runToEnd, scratchFolder } from '../harness/processes.js'
import { reportSkipped } from '../harness/report.js'
import { size } from '../harness/size.js'
import type { Timing } from '../harness/timing.js'

const jobs = {
  // Flink has no PREV, so the fall is spelt with LAST.
  pattern: `SELECT symbol, CAST(began AS DOUBLE) AS a, bottom AS b FROM ticks MATCH_RECOGNIZE (
    PARTITION BY symbol ORDER BY event_time
    MEASURES A.ts AS began, LAST(B.price) AS bottom
    AFTER MATCH SKIP PAST LAST ROW
    PATTERN (A B+ C)
    DEFINE B AS B.price < COALESCE(LAST(B.price, 1), A.price), C AS C.price > LAST(B.price))`,
  window: `SELECT symbol, max(price) AS a, sum(price * volume) / sum(volume) AS b
    FROM TABLE(TUMBLE(TABLE ticks, DESCRIPTOR(event_time), INTERVAL '10' SECOND))
    GROUP BY symbol, window_start, window_end`,
}

/** Flink's best of three runs in one JVM, so that it is warm and its start-up is not counted. */
export async function timeFlink(
  job: keyof typeof jobs,
  file: string,
  events: number,
): Promise<(Timing & { rows: number }) | undefined> {
  const libraries = join(process.env.FLINK_HOME ?? '', 'lib')
  if (!process.env.FLINK_HOME || !existsSync(libraries) || !isInstalled('javac')) {
    return reportSkipped('Flink', 'install a JDK, and set FLINK_HOME to the folder that holds the lib/ of Flink 2')
  }
  const classes = scratchFolder()
  const classPath = [join(libraries, '*'), classes].join(delimiter)
  const source = fileURLToPath(new URL('../../peers/FlinkJob.java', import.meta.url))
  await runToEnd('javac', ['-proc:none', '-cp', classPath, '-d', classes, source])
  const main = ['FlinkJob', jobs[job], file, String(size(3, 2))]
  const output = await runToEnd('java', [`-Djava.io.tmpdir=${classes}`, '-cp', classPath, ...main])
  const runs = output.match(/^\{.*\}$/gm)!.map((line) => JSON.parse(line))
  return { name: 'Flink, warm', events, ...runs.sort((a, b) => a.wallMs - b.wallMs)[0] }
}
